#include "io/sources/converted_source.hpp"

namespace beamsift {
namespace {

class ConvertedSource final : public Source {
 public:
  ConvertedSource(std::shared_ptr<Source> source, SampleType type)
      : source_(std::move(source)), header_(source_->header()) {
    header_.sample_type = type;
  }

  const Header& header() const override { return header_; }
  std::vector<Gap> lost_end() const override { return source_->lost_end(); }

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    return header_.sample_type == SampleType::float32 ? read_floats(region, out, pool)
                                                      : read_shifted(region, out, pool);
  }

 private:
  std::vector<Gap> read_floats(Region region, Rows out, ThreadPool& pool) {
    return with_sample_type(source_->header().sample_type, [&](auto zero) {
      const Index width = region.channels.size();
      std::vector<decltype(zero)> stored(region.spectra.size() * width);
      std::vector<Gap> gaps = source_->read(
          region, {reinterpret_cast<std::byte*>(stored.data()), width * Index{sizeof(zero)}}, pool);
      for (Index row = 0; row < region.spectra.size(); ++row)
        std::copy_n(&stored[row * width], width, reinterpret_cast<float*>(out[row]));
      return gaps;
    });
  }

  // Flipping the highest bit of a little-endian integer moves it by half of its range.
  std::vector<Gap> read_shifted(Region region, Rows out, ThreadPool& pool) {
    std::vector<Gap> gaps = source_->read(region, out, pool);
    const Index bytes = sample_bytes(header_.sample_type);
    for (Index row = 0; row < region.spectra.size(); ++row) {
      for (Index i = 1; i <= region.channels.size(); ++i) out[row][i * bytes - 1] ^= std::byte{0x80};
    }
    return gaps;
  }

  std::shared_ptr<Source> source_;
  Header header_;
};

}  // namespace

std::shared_ptr<Source> as_type(std::shared_ptr<Source> source, SampleType type) {
  const SampleType own = source->header().sample_type;
  if (own == type) return source;
  if (type != SampleType::float32 && sample_bytes(type) != sample_bytes(own)) return nullptr;
  return std::make_shared<ConvertedSource>(std::move(source), type);
}

void give_one_sample_type(std::span<std::shared_ptr<Source>> sources) {
  const Header* first = nullptr;
  bool differ = false;
  for (const std::shared_ptr<Source>& source : sources) {
    if (!source) continue;
    const Header& header = source->header();
    if (first == nullptr) first = &header;
    if (header.bits != first->bits || header.polarisations != first->polarisations) return;
    differ |= header.sample_type != first->sample_type;
  }
  for (std::shared_ptr<Source>& source : sources) {
    if (differ && source) source = as_type(source, SampleType::float32);
  }
}

}  // namespace beamsift
