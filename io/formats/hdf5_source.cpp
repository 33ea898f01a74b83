#include "io/formats/hdf5_source.hpp"

#include <spdlog/spdlog.h>

#include <mutex>

#include "io/formats/hdf5_file.hpp"
#include "io/formats/judging.hpp"
#include "io/sources/overruling.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {
namespace {

class Hdf5Source final : public Source {
 public:
  Hdf5Source(const std::filesystem::path& path, const SampleSettings& settings)
      : file_(path), header_(file_.header(settings.header)), stored_(file_.storage().type) {
    if (const std::string caution = drop_impossible_position(header_); !caution.empty())
      spdlog::warn("{}: {}", path.string(), caution);
    if (file_.storage().bitfield && judge_sign(path, false, settings, probe(0), header_.bits))
      stored_ = header_.bits == 8 ? SampleType::int8 : SampleType::int16;
    summed_ =
        judge_products(path, header_.polarisations, {}, settings, std::bind_front(&Hdf5Source::probe, this));
    header_.sample_type = summed_ == 1 ? stored_ : SampleType::float32;
  }

  const Header& header() const override { return header_; }
  bool samples_lie_elsewhere() const { return file_.storage().elsewhere; }

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    std::mutex mutex;
    std::vector<Gap> gaps;
    for_each_chunk(region, pool, [&](Region part) {
      const Index skipped_bytes =
          (part.channels.begin - region.channels.begin) * sample_bytes(header_.sample_type);
      std::string fault =
          read_part(part, {out[part.spectra.begin - region.spectra.begin] + skipped_bytes, out.pitch_bytes});
      if (fault.empty()) return;
      const std::lock_guard lock(mutex);
      gaps.push_back({part, std::move(fault)});
    });
    return gaps;
  }

 private:
  // Calls `visit`, on the pool's threads, with the part of `region` that lies in each HDF5 chunk.
  void for_each_chunk(Region region, ThreadPool& pool, const std::function<void(Region)>& visit) const {
    const auto& chunk = file_.storage().chunk;
    const Range down = region.spectra.blocks(chunk[0]);
    const Range across = region.channels.blocks(chunk[2]);
    pool.for_each(down.size() * across.size(), 1, [&](Index task) {
      const Index row = down.begin + task / across.size();
      const Index column = across.begin + task % across.size();
      visit({Range{row, row + 1}.scaled(chunk[0]).within(region.spectra),
             Range{column, column + 1}.scaled(chunk[2]).within(region.channels)});
    });
  }

  // Reads one product of `part`, which lies in one chunk, and calls visit(row, samples) for each spectrum.
  // Returns why it could not be read, or an empty string.
  template <class Visitor>
  std::string visit_rows(Region part, Index product, const Visitor& visit) const {
    thread_local Hdf5Samples samples;
    std::string fault = file_.read({part.spectra, {product, product + 1}, part.channels}, samples);
    with_sample_type(stored_, [&](auto zero) {
      const auto* data = reinterpret_cast<const decltype(zero)*>(samples.bytes.data());
      for (Index row = 0; row < part.spectra.size() && fault.empty(); ++row) {
        visit(row, std::span(data + samples.offset(part.spectra.begin + row, product, part.channels.begin),
                             part.channels.size()));
      }
    });
    return fault;
  }

  std::string read_part(Region part, Rows out) const {
    if (summed_ == 1)
      return visit_rows(part, 0,
                        [&](Index row, auto values) { std::ranges::copy(std::as_bytes(values), out[row]); });
    const auto sums = [&](Index row) { return reinterpret_cast<float*>(out[row]); };
    std::string fault =
        visit_rows(part, 0, [&](Index row, auto values) { std::ranges::copy(values, sums(row)); });
    if (!fault.empty()) return fault;
    return visit_rows(part, 1, [&](Index row, auto values) {
      std::transform(values.begin(), values.end(), sums(row), sums(row), std::plus<float>{});
    });
  }

  // A probe from the middle of the data.
  Probe probe(Index product) const {
    // This makes 65,536 samples, as in a probe of the other formats.
    constexpr Index kProbeChannels = 4096;
    const Region region{middle_part(header_.spectra, kProbeSpectra),
                        middle_part(header_.channels, kProbeChannels)};
    const Index width = region.channels.size();
    Probe probed{width, std::vector<float>(region.spectra.size() * width)};
    ThreadPool pool(1);
    for_each_chunk(region, pool, [&](Region part) {
      const Index first =
          (part.spectra.begin - region.spectra.begin) * width + part.channels.begin - region.channels.begin;
      visit_rows(part, product, [&](Index row, auto values) {
        std::ranges::copy(values, &probed.samples[first + row * width]);
      });
    });
    return probed;
  }

  Hdf5File file_;
  Header header_;
  SampleType stored_;  // as the file gives it, with the sign that was judged
  Index summed_ = 1;   // the products that add up to total intensity
};

}  // namespace

std::unique_ptr<Source> open_hdf5(const std::filesystem::path& path, const SampleSettings& settings) {
  return std::make_unique<Hdf5Source>(path, settings);
}

bool samples_lie_elsewhere(const Source& source) {
  const auto* hdf5 = dynamic_cast<const Hdf5Source*>(&source);
  return hdf5 != nullptr && hdf5->samples_lie_elsewhere();
}

}  // namespace beamsift::io
