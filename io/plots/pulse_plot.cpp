#include <fmt/core.h>

#include "io/plots/panels.hpp"
#include "io/plots/plots.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::io {
namespace {

// The size of the panels' images. Both counts are odd, so that the pulse has a cell at the centre.
constexpr Index kTimeColumns = 129;
constexpr Index kTrialDms = 129;

// Sums a pulse's samples along the dispersion delay of any DM, into kTimeColumns columns that are each half
// the pulse's width. It keeps each channel standardised, as a running sum in time.
class Dedisperser {
 public:
  Dedisperser(const Candidate& candidate, const Excerpt& excerpt, double constant)
      : header_(excerpt.header),
        bin_(std::max<Index>(1, std::llround(pulse_of(candidate).width_s / 2 / header_.spectrum_s))),
        first_(seconds_into(header_, candidate.mjd) / header_.spectrum_s -
               0.5 * static_cast<double>(bin_ * kTimeColumns)),
        channels_(header_.channels) {
    // Channels are transposed a few at a time, since neighbours in a spectrum share a cache line.
    constexpr Index kTogether = 16;
    for (Index first = 0; first < header_.channels; first += kTogether) {
      const Range some = Range{first, first + kTogether}.within({0, header_.channels});
      Grid series(some.size(), header_.spectra);
      for (Index time = 0; time < header_.spectra; ++time) {
        for (Index i = 0; i < some.size(); ++i) series.at(i, time) = excerpt.row(time)[first + i];
      }
      for (Index i = 0; i < some.size(); ++i) {
        const Index rising = header_.reordered(Range{first + i, first + i + 1}).begin;
        const double mhz = header_.frequency_mhz(static_cast<double>(first + i));
        channels_[rising] = {
            mhz, dispersion_delay_s(constant, 1, mhz, candidate.frequency_mhz) / header_.spectrum_s,
            running_sums(series.row(i))};
      }
    }
  }

  double column_s() const { return static_cast<double>(bin_) * header_.spectrum_s; }
  // Channels are numbered by rising frequency, here and in the other methods.
  Range channels_between(double low_mhz, double high_mhz) const {
    const auto place = [&](double mhz) {
      return std::ranges::lower_bound(channels_, mhz, {}, &Channel::mhz) - channels_.begin();
    };
    return {place(low_mhz), place(high_mhz)};
  }
  // In spectra, for a DM of 1.
  double mean_delay(Range channels) const {
    double sum = 0;
    for (Index i = channels.begin; i < channels.end; ++i) sum += channels_[i].delay;
    return sum / static_cast<double>(std::max<Index>(channels.size(), 1));
  }

  // Writes the sum of those channels at that DM. The columns have unit variance if the noise is white.
  // `early` spectra are taken off every channel's delay.
  void sum(Range channels, double dm, double early, std::span<float> columns) const {
    std::array<double, kTimeColumns> counts{};
    std::ranges::fill(columns, 0.0F);
    for (Index i = channels.begin; i < channels.end; ++i) {
      const Channel& channel = channels_[i];
      const Index start = std::llround(first_ + dm * channel.delay - early);
      for (Index column = 0; column < kTimeColumns && !channel.sums.empty(); ++column) {
        const Range spectra =
            Range{column, column + 1}.scaled(bin_).shifted(start).within({0, header_.spectra});
        if (spectra.empty()) continue;
        columns[column] += channel.sums[spectra.end] - channel.sums[spectra.begin];
        counts[column] += static_cast<double>(spectra.size());
      }
    }
    for (Index column = 0; column < kTimeColumns; ++column)
      columns[column] /= static_cast<float>(std::sqrt(counts[column]));
  }

 private:
  struct Channel {
    double mhz;
    double delay;             // in spectra, for a DM of 1
    std::vector<float> sums;  // empty for a channel that does not vary
  };

  static std::vector<float> running_sums(std::span<float> series) {
    standardise(series);
    if (std::ranges::all_of(series, [](float value) { return std::isnan(value); })) return {};
    std::vector<float> sums(series.size() + 1);
    for (std::size_t i = 0; i < series.size(); ++i)
      sums[i + 1] = sums[i] + (std::isnan(series[i]) ? 0 : series[i]);
    return sums;
  }

  Header header_;
  Index bin_;     // spectra in a column
  double first_;  // the spectrum at which the first column starts, in the highest channel
  std::vector<Channel> channels_;
};

}  // namespace

std::string plot_pulse(const LoggedObservation& observation, const Candidate& candidate,
                       const Excerpt& excerpt) {
  const PulseValues& pulse = pulse_of(candidate);
  const Header& header = excerpt.header;
  const double constant = observation.settings.of<PulseSettings>().dispersion_constant;
  const Dedisperser dedisperser(candidate, excerpt, constant);
  const Range band = dedisperser.channels_between(pulse.band_low_mhz, pulse.band_high_mhz);
  const Index boxcar = std::clamp<Index>(std::llround(pulse.width_s / dedisperser.column_s()), 1, 3);
  const Figure figure = candidate_figure(640,
                                         fmt::format("DM {:.2f} pc/cm³, {:.3g} ms wide, at {:.4f} s",
                                                     pulse.dm, 1e3 * pulse.width_s, candidate.time_s),
                                         candidate);
  const double half_ms = 1e3 * dedisperser.column_s() * kTimeColumns / 2;
  const Axis time{-half_ms, half_ms, "time from the pulse (ms)"};

  Grid profile(1, kTimeColumns);
  dedisperser.sum(band, pulse.dm, 0, profile.row(0));
  smooth(profile.values, boxcar);
  standardise(profile.values);
  draw_curve(figure, {80, Figure::kTop, 340, 130}, {time.from, time.to}, profile.values);

  // The waterfall has as many sub-bands as leave the pulse about 3.5 σ, the square root of 12, in each.
  const double wanted = candidate.snr * candidate.snr / 12 * static_cast<double>(header.channels) /
                        static_cast<double>(std::max<Index>(band.size(), 1));
  Grid waterfall(std::min(header.channels, static_cast<Index>(std::clamp(wanted, 8.0, 128.0))), kTimeColumns);
  for (Index row = 0; row < waterfall.rows; ++row) {
    const Range channels{row * header.channels / waterfall.rows,
                         (row + 1) * header.channels / waterfall.rows};
    dedisperser.sum(channels, pulse.dm, 0, waterfall.row(row));
    smooth(waterfall.row(row), boxcar);
    standardise(waterfall.row(row));
  }
  const Box left{80, Figure::kTop + 140, 340, 360};
  const Axis frequency{header.frequency_mhz(header.reordered(-0.5)),
                       header.frequency_mhz(header.reordered(static_cast<double>(header.channels) - 0.5)),
                       "frequency (MHz)"};
  const Panel dedispersed = figure.panel(left, time, frequency);
  dedispersed.image(waterfall, scale_for(waterfall.values));
  for (const double edge : {pulse.band_low_mhz, pulse.band_high_mhz}) {
    if (band.size() < header.channels)
      dedispersed.line(std::array<Point, 2>{{{time.from, edge}, {time.to, edge}}}, kWhite, true);
  }
  dedispersed.caption("dedispersed");
  figure.colour_bar(left, scale_for(waterfall.values), "σ");

  // Times are those of the band's mean delay, so that a wrong DM spreads the pulse both ways.
  const double dm_reach = 0.5 * kTimeColumns * dedisperser.column_s() /
                          dispersion_delay_s(constant, 1, pulse.band_low_mhz, pulse.band_high_mhz);
  const Axis dms{pulse.dm - dm_reach, pulse.dm + dm_reach, "DM (pc/cm³)"};
  Grid plane(kTrialDms, kTimeColumns);
  for (Index row = 0; row < kTrialDms; ++row) {
    const double dm = std::lerp(dms.from, dms.to, (static_cast<double>(row) + 0.5) / kTrialDms);
    dedisperser.sum(band, dm, (dm - pulse.dm) * dedisperser.mean_delay(band), plane.row(row));
    smooth(plane.row(row), boxcar);
  }
  standardise(plane.values);
  const Box right{580, left.top, 340, left.height};
  const Panel trials = figure.panel(right, time, dms);
  trials.image(plane, scale_for(plane.values));
  trials.caption("DM and time");
  figure.colour_bar(right, scale_for(plane.values), "σ");

  draw_beams(figure, {right.left, Figure::kTop, right.width, 88}, observation, candidate);
  return figure.png();
}

}  // namespace beamsift::io
