#include "io/sources/redispersed_source.hpp"

#include <fmt/core.h>

#include "io/sources/converted_source.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift {
namespace {

// In spectra, after the highest channel.
double removed_delay(const Header& header, double channel) {
  const double mhz = header.frequency_mhz(channel);
  const double top_mhz = header.frequency_mhz(header.reordered(static_cast<double>(header.channels - 1)));
  return dispersion_delay_s(kDispersionConstant, header.reference_dm, mhz, top_mhz) / header.spectrum_s;
}

class RedispersedSource final : public Source {
 public:
  explicit RedispersedSource(std::shared_ptr<Source> source)
      : source_(as_type(std::move(source), SampleType::float32)), header_(source_->header()) {
    header_.spectra += delays_of({0, header_.channels}).end - 1;
  }

  const Header& header() const override { return header_; }

  // Channels are read in groups whose delays differ by no more than the region's length, so that each sample
  // is read at most twice.
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    std::vector<Gap> gaps;
    for (Range group{0, region.channels.begin}; group.end < region.channels.end;) {
      group = {group.end, group.end + 1};
      while (group.end < region.channels.end &&
             delays_of({group.begin, group.end + 1}).size() <= region.spectra.size())
        ++group.end;
      const Index skipped_bytes = (group.begin - region.channels.begin) * Index{sizeof(float)};
      read_group({region.spectra, group}, {out.data + skipped_bytes, out.pitch_bytes}, pool, gaps);
    }
    return gaps;
  }

  std::vector<Gap> lost_end() const override {
    std::vector<Gap> gaps = source_->lost_end();
    for (Gap& gap : gaps)
      gap.region.spectra = gap.region.spectra.shifted(header_.spectra - source_->header().spectra);
    return gaps;
  }

 private:
  Index delay_of(Index channel) const {
    return std::llround(removed_delay(header_, static_cast<double>(channel)));
  }
  Range delays_of(Range channels) const {
    const auto [least, most] = std::minmax({delay_of(channels.begin), delay_of(channels.end - 1)});
    return {least, most + 1};
  }

  void read_group(Region region, Rows out, ThreadPool& pool, std::vector<Gap>& gaps) {
    const Header& stored = source_->header();
    const Range delays = delays_of(region.channels);
    const Range spectra =
        Range{region.spectra.begin - (delays.end - 1), region.spectra.end - delays.begin}.within(
            {0, stored.spectra});
    const Index width = region.channels.size();
    std::vector<float> samples(spectra.size() * width);
    const Rows rows{reinterpret_cast<std::byte*>(samples.data()), width * Index{sizeof(float)}};
    if (!spectra.empty()) {
      for (Gap& gap : source_->read({spectra, region.channels}, rows, pool)) {
        Range& lost = gap.region.spectra;
        lost = Range{lost.begin + delays.begin, lost.end + delays.end - 1}.within(region.spectra);
        gaps.push_back(std::move(gap));
      }
    }
    std::vector<Index> first_rows(width);
    for (Index i = 0; i < width; ++i)
      first_rows[i] = region.spectra.begin - delay_of(region.channels.begin + i) - spectra.begin;
    for (Index row = 0; row < region.spectra.size(); ++row) {
      auto* delayed = reinterpret_cast<float*>(out[row]);
      for (Index i = 0; i < width; ++i) {
        const Index from = first_rows[i] + row;
        delayed[i] = from >= 0 && from < spectra.size() ? samples[from * width + i] : NAN;
      }
    }
  }

  std::shared_ptr<Source> source_;
  Header header_;
};

}  // namespace

Index longest_removed_delay(const Header& header) {
  // As the pulse search's limit.
  constexpr double kLongestDelay = 1 << 30;
  if (header.reference_dm == 0) return 0;
  const double longest = removed_delay(header, header.reordered(0.0));
  if (!(longest >= 0 && longest <= kLongestDelay) || header.frequency_mhz(header.reordered(0.0)) <= 0) {
    throw InputError(
        fmt::format("its refdm of {} cannot have been removed from its band; header.refdm overrules it",
                    header.reference_dm));
  }
  return std::llround(longest);
}

std::shared_ptr<Source> redispersed(std::shared_ptr<Source> source) {
  return longest_removed_delay(source->header()) == 0
             ? source
             : std::make_shared<RedispersedSource>(std::move(source));
}

}  // namespace beamsift
