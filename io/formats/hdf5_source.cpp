#include "io/formats/hdf5_source.hpp"

#include "io/formats/hdf5_dataset.hpp"
#include "io/formats/hdf5_header.hpp"
#include "io/formats/intensity.hpp"
#include "pipeline/graph/thread_pool.hpp"

namespace beamsift::io {
namespace {

class Hdf5Source final : public Source {
 public:
  Hdf5Source(const std::filesystem::path& path, const SampleSettings& settings)
      : dataset_(path), header_(read_hdf5_header(dataset_.id())) {
    products_ = products_to_sum(path, header_.polarisations, settings, probe_second_product());
    header_.sample_type = products_ == 1 ? dataset_.type() : SampleType::float32;
  }

  const Header& header() const override { return header_; }

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    const auto& chunk = dataset_.chunk();
    const Range down = region.spectra.blocks(chunk[0]);
    const Range across = region.channels.blocks(chunk[2]);
    std::mutex mutex;
    std::vector<Gap> gaps;
    pool.for_each(down.size() * across.size(), 1, [&](Index task) {
      const Index row = down.begin + task / across.size();
      const Index column = across.begin + task % across.size();
      const Region part{Range{row, row + 1}.scaled(chunk[0]).within(region.spectra),
                        Range{column, column + 1}.scaled(chunk[2]).within(region.channels)};
      const Index skipped_bytes =
          (part.channels.begin - region.channels.begin) * sample_bytes(header_.sample_type);
      if (read_part(part, {out[part.spectra.begin - region.spectra.begin] + skipped_bytes, out.pitch_bytes}))
        return;
      const std::lock_guard lock(mutex);
      gaps.push_back({part, "a chunk is damaged or missing"});
    });
    return gaps;
  }

 private:
  template <class Visitor>
  bool visit_rows(Region part, Index product, const Visitor& visit) const {
    thread_local Hdf5Dataset::Samples samples;
    if (!dataset_.read({part.spectra, {product, product + 1}, part.channels}, samples)) return false;
    with_sample_type(dataset_.type(), [&](auto zero) {
      const auto* data = reinterpret_cast<const decltype(zero)*>(samples.bytes.data());
      for (Index row = 0; row < part.spectra.size(); ++row) {
        visit(row, std::span(data + samples.offset(part.spectra.begin + row, product, part.channels.begin),
                             part.channels.size()));
      }
    });
    return true;
  }

  bool read_part(Region part, Rows out) const {
    if (products_ == 1) {
      return visit_rows(part, 0,
                        [&](Index row, auto values) { std::ranges::copy(std::as_bytes(values), out[row]); });
    }
    const auto sums = [&](Index row) { return reinterpret_cast<float*>(out[row]); };
    return visit_rows(part, 0, [&](Index row, auto values) { std::ranges::copy(values, sums(row)); }) &&
           visit_rows(part, 1, [&](Index row, auto values) {
             std::transform(values.begin(), values.end(), sums(row), sums(row), std::plus<float>{});
           });
  }

  // One chunk's channels, from the middle of the data.
  std::vector<float> probe_second_product() const {
    std::vector<float> samples;
    if (header_.polarisations == 1) return samples;
    const auto middle = [](Index size) { return Range{size / 2, size / 2 + 1}; };
    const Index width = dataset_.chunk()[2];
    const Range channels = middle(header_.channels).blocks(width).scaled(width).within({0, header_.channels});
    visit_rows({middle(header_.spectra), channels}, 1,
               [&](Index, auto values) { samples.assign(values.begin(), values.end()); });
    return samples;
  }

  Hdf5Dataset dataset_;
  Header header_;
  Index products_ = 1;
};

}  // namespace

bool is_hdf5(const std::filesystem::path& path) {
  const auto lock = lock_hdf5();
  return H5Fis_hdf5(path.c_str()) > 0;
}

std::unique_ptr<Source> open_hdf5(const std::filesystem::path& path, const SampleSettings& settings) {
  const auto lock = lock_hdf5();
  return std::make_unique<Hdf5Source>(path, settings);
}

}  // namespace beamsift::io
