#include "io/formats/psrfits_source.hpp"

#include <boost/endian/conversion.hpp>
#include <mutex>

#include "io/formats/psrfits_layout.hpp"
#include "pipeline/graph/thread_pool.hpp"

namespace beamsift::io {
namespace {

// Scales may change with every row, so samples are always given as floats. A weight of zero gives NaN.
class PsrfitsSource final : public Source {
 public:
  PsrfitsSource(const std::filesystem::path& path, const SampleSettings& settings)
      : file_(path), layout_(file_, settings) {}

  const Header& header() const override { return layout_.header; }

  std::vector<Gap> lost_tail() const override {
    if (layout_.rows_cut_off == 0) return {};
    const Range lost = Range{0, layout_.rows_cut_off * layout_.row_spectra}.shifted(header().spectra);
    return {{{lost, {0, header().channels}}, "the file ends before these spectra"}};
  }

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    const Range stretches = region.spectra.blocks(layout_.row_spectra);
    std::vector<Gap> gaps;
    pool.for_each(stretches.size(), 1, [&](Index task) {
      const Index stretch = stretches.begin + task;
      const Range whole = Range{stretch, stretch + 1}.scaled(layout_.row_spectra);
      const Range spectra = whole.within(region.spectra);
      const Index row = layout_.rows[stretch];
      if (row >= 0 && read_row(row, {spectra.shifted(-whole.begin), region.channels},
                               {out[spectra.begin - region.spectra.begin], out.pitch_bytes}))
        return;
      const std::lock_guard lock(mutex_);
      gaps.push_back({{spectra, region.channels},
                      row < 0 ? "the recorder lost these rows" : "the file could not be read here"});
    });
    return gaps;
  }

 private:
  // Samples are big-endian, and those of under a byte lie highest bits first.
  double sample_at(const unsigned char* bytes, Index bit) const {
    const Index bits = header().bits;
    bytes += bit / 8;
    if (bits == 32) return boost::endian::endian_load<float, 4, boost::endian::order::big>(bytes);
    if (bits == 16) return boost::endian::load_big_s16(bytes);
    const int value = *bytes >> (8 - bits - bit % 8) & ((1 << bits) - 1);
    return layout_.is_signed && value >> (bits - 1) != 0 ? value - (1 << bits) : value;
  }

  // Some writers give one set of factors for all products.
  bool read_factors(const std::optional<FitsFile::Column>& column, Index row, Index product, Range channels,
                    std::vector<double>& values) const {
    if (!column) return true;
    const bool per_product = column->elements >= (product + 1) * header().channels;
    return file_.read(*column, row, (per_product ? product * header().channels : 0) + channels.begin, values);
  }

  // `part` counts spectra from the start of the row.
  bool read_row(Index row, Region part, Rows out) {
    const Index count = part.channels.size();
    std::vector<double> scales(count, 1);
    std::vector<double> offsets(count, 0);
    std::vector<double> weights(count, 1);
    std::vector<unsigned char> bytes;
    for (Index product = 0; product < layout_.products; ++product) {
      if (const std::lock_guard lock(mutex_);
          !read_factors(layout_.scales, row, product, part.channels, scales) ||
          !read_factors(layout_.offsets, row, product, part.channels, offsets) ||
          !read_factors(layout_.weights, row, 0, part.channels, weights)) {
        return false;
      }
      for (Index i = 0; i < part.spectra.size(); ++i) {
        const Index first = ((part.spectra.begin + i) * header().polarisations + product) * header().channels;
        const Range bits = part.channels.shifted(first).scaled(header().bits);
        bytes.resize(bits.blocks(8).size());
        if (const std::lock_guard lock(mutex_); !file_.read_bytes(layout_.data, row, bits.begin / 8, bytes))
          return false;
        auto* sums = reinterpret_cast<float*>(out[i]);
        for (Index c = 0; c < count; ++c) {
          const double raw = sample_at(bytes.data(), bits.begin % 8 + c * header().bits);
          const double value =
              weights[c] == 0 ? NAN : ((raw - layout_.zero) * scales[c] + offsets[c]) * weights[c];
          sums[c] = static_cast<float>(product == 0 ? value : sums[c] + value);
        }
      }
    }
    return true;
  }

  std::mutex mutex_;
  FitsFile file_;
  PsrfitsLayout layout_;
};

}  // namespace

std::unique_ptr<Source> open_psrfits(const std::filesystem::path& path, const SampleSettings& settings) {
  return std::make_unique<PsrfitsSource>(path, settings);
}

}  // namespace beamsift::io
