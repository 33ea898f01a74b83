#include "pipeline/burst/dedispersed.hpp"

#include "pipeline/core/errors.hpp"
#include "pipeline/cutout/excerpt.hpp"
#include "pipeline/pulse/dispersion.hpp"

namespace beamsift {
namespace {

// The plots show as many widths, and the noise of a sub-band is then known to 10% on the scale of the pulse.
constexpr double kDedispersedWidths = 32;
// A narrower pulse gets the margins of one that is this many spectra wide, so that it has noise to measure.
constexpr double kLeastWidthSpectra = 3;
// 256 MiB of floats.
constexpr double kMostDedispersedSamples = 1 << 26;
// This many channels are read at a time, each group from the spectra that the pulse crosses in it.
constexpr Index kChannelsPerRead = 64;

// Shifts and scales the values so that those outside `pulse` have a mean of 0 and a variance of 1. Missing
// values become 0. Returns false, and changes nothing, if those outside do not vary.
bool scale_by_noise(std::span<float> values, Range pulse) {
  double count = 0;
  double mean = 0;
  double squares = 0;
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (pulse.contains(i) || std::isnan(values[i])) continue;
    const double step = values[i] - mean;
    mean += step / ++count;
    squares += step * (values[i] - mean);
  }
  if (!(squares > 0)) return false;
  const double sigma = std::sqrt(squares / (count - 1));
  for (float& value : values) value = std::isnan(value) ? 0 : static_cast<float>((value - mean) / sigma);
  return true;
}

}  // namespace

DedispersedCutout::DedispersedCutout(Source& source, const Candidate& candidate, double dm,
                                     double its_constant, std::span<const Range> masked)
    : header(source.header()), late(header.channels), constant(its_constant) {
  const Header& input = source.header();
  const PulseValues& pulse = pulse_of(candidate);
  const auto delay = [&](double of_dm, double mhz) {
    return dispersion_delay_s(constant, of_dm, mhz, highest_mhz(input)) / input.spectrum_s;
  };
  // At this frequency the delay is the mean of the band's.
  const double middle_mhz = std::sqrt(pulse.band_low_mhz * pulse.band_high_mhz);
  const double time =
      seconds_into(input, candidate.mjd) / input.spectrum_s + delay(pulse.dm - dm, middle_mhz);
  const double margin = kDedispersedWidths * std::max(pulse.width_s / input.spectrum_s, kLeastWidthSpectra);
  const Index bin =
      1 + floor_to_index(2 * margin * static_cast<double>(input.channels) / kMostDedispersedSamples);
  const Index first = floor_to_index(time - margin);
  header.spectra = ceil_div(floor_to_index(2 * margin) + 1, bin);
  header.start_mjd += static_cast<double>(first) * input.spectrum_s / kDaySeconds;
  header.spectrum_s *= static_cast<double>(bin);
  header.reference_dm = dm;
  centre = (time - static_cast<double>(first)) / static_cast<double>(bin);
  samples.assign(header.spectra * header.channels, NAN);

  std::vector<Index> starts(input.channels);
  for (Index channel = 0; channel < input.channels; ++channel) {
    const double exact = delay(dm, input.frequency_mhz(static_cast<double>(channel)));
    const Index whole = floor_to_index(exact + 0.5);
    starts[channel] = first + whole;
    late[channel] = (exact - static_cast<double>(whole)) / static_cast<double>(bin);
  }
  const Index length = header.spectra * bin;
  for (Index group = 0; group < input.channels; group += kChannelsPerRead) {
    const Range channels = Range{group, group + kChannelsPerRead}.within({0, input.channels});
    const auto [early, later] = std::minmax(starts[channels.begin], starts[channels.end - 1]);
    const Range spectra = Range{early, later + length}.within({0, input.spectra});
    if (spectra.empty()) continue;
    const Excerpt excerpt(source, {{spectra, channels}});
    const Index read_from = std::llround(seconds_into(input, excerpt.header.start_mjd) / input.spectrum_s);
    for (Index row = 0; row < header.spectra; ++row) {
      for (Index channel = channels.begin; channel < channels.end; ++channel) {
        const Index from = starts[channel] + row * bin - read_from;
        if (from < 0 || from + bin > excerpt.header.spectra) continue;
        float& sum = samples[row * header.channels + channel] = 0;
        for (Index i = from; i < from + bin; ++i) sum += excerpt.row(i)[channel - group];
      }
    }
  }
  for (const Range& channels : masked) {
    for (Index row = 0; row < header.spectra; ++row)
      std::fill_n(&samples[row * header.channels + channels.begin], channels.size(), NAN);
  }
  if (std::ranges::all_of(samples, [](float sample) { return std::isnan(sample); }))
    throw InputError("none of its samples could be read");
}

SubBands::SubBands(const DedispersedCutout& cutout, const PulseValues& pulse, Index most_bands,
                   double most_width_bins) {
  const Header& header = cutout.header;
  const double width_spectra = std::max(pulse.width_s / header.spectrum_s, 1.0);
  const double bin = std::ceil(width_spectra / most_width_bins);
  bins = header.spectra / static_cast<Index>(bin);
  bin_s = bin * header.spectrum_s;
  centre = cutout.centre / bin;
  width = width_spectra / bin;
  const Range on_pulse = around(kWidthsBeforePulse, kWidthsAfterPulse);
  const auto [low, high] =
      std::minmax({header.channel_at(pulse.band_low_mhz), header.channel_at(pulse.band_high_mhz)});
  const Range lit = Range{floor_to_index(low) + 1, floor_to_index(high) + 1}.within({0, header.channels});
  const Index count = std::min(most_bands, lit.size());
  std::vector<float> series(bins);
  for (Index index = 0; index < count; ++index) {
    Band band{.values = std::vector<float>(bins)};
    double channels = 0;
    for (Index channel = lit.begin + index * lit.size() / count;
         channel < lit.begin + (index + 1) * lit.size() / count; ++channel) {
      std::ranges::fill(series, 0.0F);
      for (Index row = 0; row < bins * static_cast<Index>(bin); ++row)
        series[row / static_cast<Index>(bin)] += cutout.samples[row * header.channels + channel];
      if (!scale_by_noise(series, on_pulse)) continue;
      for (Index i = 0; i < bins; ++i) band.values[i] += series[i];
      ++channels;
      band.mhz += header.frequency_mhz(static_cast<double>(channel));
      band.late += cutout.late[channel] / bin;
    }
    if (!scale_by_noise(band.values, on_pulse)) continue;
    band.mhz /= channels;
    band.late /= channels;
    band.delay_per_dm = cutout.constant / (band.mhz * band.mhz) / bin_s;
    band.smear = 2 * band.delay_per_dm * std::abs((pulse.dm - header.coherent_dm) * header.channel_step_mhz) /
                 band.mhz;
    bands.push_back(std::move(band));
  }
  if (bands.size() < 2) throw InputError("too few of its channels have noise around the pulse");
  double mean_delay = 0;
  for (const Band& band : bands) mean_delay += band.delay_per_dm / static_cast<double>(bands.size());
  for (Band& band : bands) band.delay_per_dm -= mean_delay;
}

Range SubBands::around(double widths_before, double widths_after) const {
  return Range{floor_to_index(centre - widths_before * width),
               floor_to_index(centre + widths_after * width) + 1}
      .within({0, bins});
}

double SubBands::dm_per_bin() const {
  return 1 / std::abs(bands.front().delay_per_dm - bands.back().delay_per_dm);
}

}  // namespace beamsift
