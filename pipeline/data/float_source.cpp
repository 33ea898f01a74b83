#include "pipeline/data/float_source.hpp"

namespace beamsift {
namespace {

class FloatSource final : public Source {
 public:
  explicit FloatSource(std::shared_ptr<Source> source)
      : source_(std::move(source)), header_(source_->header()) {
    header_.sample_type = SampleType::float32;
  }

  const Header& header() const override { return header_; }
  std::vector<Gap> lost_tail() const override { return source_->lost_tail(); }

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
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

 private:
  std::shared_ptr<Source> source_;
  Header header_;
};

}  // namespace

std::shared_ptr<Source> as_floats(std::shared_ptr<Source> source) {
  if (source->header().sample_type == SampleType::float32) return source;
  return std::make_shared<FloatSource>(std::move(source));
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
    if (differ && source) source = as_floats(source);
  }
}

}  // namespace beamsift
