#include "io/formats/psrfits_source.hpp"

#include <spdlog/spdlog.h>

#include <mutex>

#include "io/formats/psrfits_layout.hpp"
#include "pipeline/core/spliced.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {
namespace {

class PsrfitsSource final : public Source {
 public:
  PsrfitsSource(const std::filesystem::path& path, const SampleSettings& settings)
      : file_(path), layout_(file_, settings) {
    for (const std::string& caution : layout_.cautions) {
      if (!caution.empty()) spdlog::warn("{}: {}", path.string(), caution);
    }
    // Rows that end inside a byte cannot be read as one run of samples, so then only the middle row is
    // probed.
    const bool whole_bytes = layout_.row_spectra * layout_.stated.packing.spectrum_bits() % 8 == 0;
    const ByteReader bytes = rows_from(whole_bytes ? 0 : file_.whole_rows() / 2);
    const Range stored{0, (whole_bytes ? file_.whole_rows() : 1) * layout_.row_spectra};
    reading_ = judge_reading(path.string(), layout_.stated, settings,
                             find_varied_spectra(layout_.stated.packing, stored, bytes), bytes);
  }

  const Header& header() const override { return layout_.header; }

  std::vector<Gap> lost_end() const override {
    if (layout_.rows_cut_off == 0) return {};
    const Range lost = Range{0, layout_.rows_cut_off * layout_.row_spectra}.shifted(header().spectra);
    return {{{lost, {0, header().channels}}, "the file ends before these spectra"}};
  }

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    blank_absent_channels(header(), region, out);
    const std::vector<ChannelRun> runs = stored_runs(header(), region.channels);
    const Range stretches = region.spectra.blocks(layout_.row_spectra);
    std::mutex mutex;
    std::vector<Gap> gaps;
    pool.for_each(stretches.size() * std::ssize(runs), 1, [&](Index task) {
      const Index stretch = stretches.begin + task / std::ssize(runs);
      const ChannelRun& run = runs[task % std::ssize(runs)];
      const Range spectra = Range{stretch, stretch + 1}.scaled(layout_.row_spectra).within(region.spectra);
      const Index row = layout_.rows[stretch];
      std::byte* first = out[spectra.begin - region.spectra.begin] +
                         (run.grid.begin - region.channels.begin) * Index{sizeof(float)};
      if (row >= 0 && read_row(row, {spectra.shifted(-stretch * layout_.row_spectra), run.stored},
                               {first, out.pitch_bytes}))
        return;
      const std::lock_guard lock(mutex);
      gaps.push_back({{spectra, run.grid},
                      row < 0 ? "the recorder lost these rows" : "the file could not be read here"});
    });
    return gaps;
  }

 private:
  // The samples of that row and the following ones, as one run of bytes.
  ByteReader rows_from(Index row) const {
    const Index row_bytes = ceil_div(layout_.row_spectra * layout_.stated.packing.spectrum_bits(), 8);
    return [this, row, row_bytes](Index offset, std::span<std::byte> out) {
      while (!out.empty()) {
        const Index count = std::min(std::ssize(out), row_bytes - offset % row_bytes);
        if (!file_.read_bytes(layout_.data, row + offset / row_bytes, offset % row_bytes, out.first(count)))
          return false;
        offset += count;
        out = out.subspan(count);
      }
      return true;
    };
  }

  // Reads a row's scales, offsets or weights for those channels. If there is no such column, `values` stay as
  // they are. Some writers give one set for all products.
  bool read_factors(const std::optional<FitsFile::Column>& column, Index row, Index product, Range channels,
                    std::vector<double>& values) const {
    if (!column) return true;
    const Index stored = reading_.packing.channels;
    const bool per_product = column->elements() >= (product + 1) * stored;
    return file_.read(*column, row, (per_product ? product * stored : 0) + channels.begin, values);
  }

  // Reads total intensity from one row. `part` counts spectra from the start of the row, and stored channels.
  bool read_row(Index row, Region part, Rows out) const {
    // About this many samples, or one spectrum, are decoded before they are scaled. That bounds the memory,
    // and the value is a judgement.
    constexpr Index kSamplesAtOnce = Index{1} << 16;
    const Index count = part.channels.size();
    const Index batch = std::min(part.spectra.size(), ceil_div(kSamplesAtOnce, count));
    std::vector<double> scales(count, 1);
    std::vector<double> offsets(count, 0);
    std::vector<double> weights(count, 1);
    std::vector<float> stored(batch * count);
    const Rows stored_rows{reinterpret_cast<std::byte*>(stored.data()), count * Index{sizeof(float)}};
    for (Index product = 0; product < reading_.summed; ++product) {
      if (!read_factors(layout_.scales, row, product, part.channels, scales) ||
          !read_factors(layout_.offsets, row, product, part.channels, offsets) ||
          !read_factors(layout_.weights, row, 0, part.channels, weights))
        return false;
      std::ranges::replace(weights, 0.0, double{NAN});
      for (Index i = 0; i < part.spectra.size(); ++i) {
        const Range spectra = Range{i, i + batch}.shifted(part.spectra.begin).within(part.spectra);
        if (i % batch == 0 && !reading_.packing.read(rows_from(row), {spectra, part.channels}, product,
                                                     SampleType::float32, stored_rows))
          return false;
        const float* samples = &stored[i % batch * count];
        auto* sums = reinterpret_cast<float*>(out[i]);
        for (Index c = 0; c < count; ++c) {
          const double raw = layout_.data.zero + layout_.data.scale * samples[c];
          const double value = ((raw - layout_.zero) * scales[c] + offsets[c]) * weights[c];
          sums[c] = static_cast<float>(product == 0 ? value : sums[c] + value);
        }
      }
    }
    return true;
  }

  FitsFile file_;
  PsrfitsLayout layout_;
  Reading reading_;
};

}  // namespace

std::unique_ptr<Source> open_psrfits(const std::filesystem::path& path, const SampleSettings& settings) {
  return std::make_unique<PsrfitsSource>(path, settings);
}

}  // namespace beamsift::io
