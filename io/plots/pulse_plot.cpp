#include <fmt/core.h>

#include "io/plots/panels.hpp"
#include "io/plots/plots.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::io {
namespace {

// The size of the panels' images. The counts are odd, so that the pulse has a cell at the centre. The most
// columns and rows are those that the panels have pixels for.
constexpr Index kTimeColumns = 129;
constexpr Index kTrialDms = 129;
constexpr double kMostTimeColumns = 339;
constexpr double kMostWaterfallRows = 360;

// How time is divided. By default there are kTimeColumns columns, each half the pulse's width.
struct TimeColumns {
  TimeColumns(double width_s, double spectrum_s, const PlotView& view) {
    constexpr double kFewestColumns = 5;
    const double usual_bin = std::max(1.0, std::round(width_s / 2 / spectrum_s));
    const double spectra = usual_bin * kTimeColumns / view.zoom.value_or(1);
    const double wanted_bin = view.resolution_s ? *view.resolution_s / spectrum_s : spectra / kTimeColumns;
    bin = std::max<Index>(1, floor_to_index(wanted_bin + 0.5));
    count =
        std::llround(std::clamp(spectra / static_cast<double>(bin), kFewestColumns, kMostTimeColumns)) | 1;
  }

  Index bin;  // spectra in a column
  Index count;
};

// Sums a pulse's samples along the dispersion delay of any DM, into columns of time. It keeps each channel
// standardised, as a running sum in time.
class Dedisperser {
 public:
  Dedisperser(const Candidate& candidate, const Excerpt& excerpt, double constant, TimeColumns columns)
      : header_(excerpt.header),
        bin_(columns.bin),
        first_(seconds_into(header_, candidate.mjd) / header_.spectrum_s -
               0.5 * static_cast<double>(bin_ * columns.count)),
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
    std::vector<double> counts(columns.size());
    std::ranges::fill(columns, 0.0F);
    for (Index i = channels.begin; i < channels.end; ++i) {
      const Channel& channel = channels_[i];
      const Index start = std::llround(first_ + dm * channel.delay - early);
      for (Index column = 0; column < std::ssize(columns) && !channel.sums.empty(); ++column) {
        const Range spectra =
            Range{column, column + 1}.scaled(bin_).shifted(start).within({0, header_.spectra});
        if (spectra.empty()) continue;
        columns[column] += channel.sums[spectra.end] - channel.sums[spectra.begin];
        counts[column] += static_cast<double>(spectra.size());
      }
    }
    for (Index column = 0; column < std::ssize(columns); ++column)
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

// The pulse as it lies if it is dedispersed at that DM. Its track turns about the middle of its band.
Candidate at_dm(Candidate candidate, double dm, double constant) {
  auto& pulse = candidate.as<PulseValues>();
  const double middle_mhz = std::sqrt(pulse.band_low_mhz * pulse.band_high_mhz);
  candidate.mjd +=
      dispersion_delay_s(constant, pulse.dm - dm, middle_mhz, candidate.frequency_mhz) / kDaySeconds;
  pulse.dm = dm;
  return candidate;
}

// The panels of one pulse.
class PulsePanels {
 public:
  PulsePanels(const Figure& figure, const Candidate& candidate, const Excerpt& excerpt, double constant,
              const PlotView& view)
      : figure_(figure),
        pulse_(pulse_of(candidate)),
        header_(excerpt.header),
        constant_(constant),
        columns_(pulse_.width_s, header_.spectrum_s, view),
        dedisperser_(candidate, excerpt, constant, columns_),
        band_(dedisperser_.channels_between(pulse_.band_low_mhz, pulse_.band_high_mhz)),
        width_(std::clamp<Index>(std::llround(pulse_.width_s / dedisperser_.column_s()), 1, columns_.count)),
        boxcar_(view.resolution_s ? 1 : std::min<Index>(width_, 3)) {
    const double half_ms = 1e3 * dedisperser_.column_s() * static_cast<double>(columns_.count) / 2;
    time_ = {-half_ms, half_ms, "time from the pulse (ms)"};
    // By default the waterfall has as many sub-bands as leave the pulse about 3.5 σ, the square root of 12,
    // in each.
    const auto channels = static_cast<double>(header_.channels);
    const double suited =
        candidate.snr * candidate.snr / 12 * channels / static_cast<double>(std::max<Index>(band_.size(), 1));
    const double rows =
        view.resolution_mhz
            ? std::clamp(std::round(channels * std::abs(header_.channel_step_mhz) / *view.resolution_mhz),
                         1.0, kMostWaterfallRows)
            : std::clamp(suited, 8.0, 128.0);
    rows_ = static_cast<Index>(std::min(channels, rows));
  }

  void draw_profile(Box box) const {
    Grid profile(1, columns_.count);
    dedisperser_.sum(band_, pulse_.dm, 0, profile.row(0));
    smooth(profile.values, boxcar_);
    to_noise(profile.values);
    draw_curve(figure_, box, {time_.from, time_.to}, profile.values);
  }

  // The spectrum is each sub-band's S/N within the pulse's width.
  void draw_waterfall_and_spectrum(Box box, Box spectrum_box) const {
    Grid waterfall(rows_, columns_.count);
    std::vector<float> spectrum;
    for (Index row = 0; row < rows_; ++row) {
      dedisperser_.sum({row * header_.channels / rows_, (row + 1) * header_.channels / rows_}, pulse_.dm, 0,
                       waterfall.row(row));
      std::vector<float> widened(waterfall.row(row).begin(), waterfall.row(row).end());
      smooth(widened, width_ | 1);
      to_noise(widened);
      spectrum.push_back(widened[columns_.count / 2]);
      smooth(waterfall.row(row), boxcar_);
      to_noise(waterfall.row(row));
    }
    const Axis frequency{
        header_.frequency_mhz(header_.reordered(-0.5)),
        header_.frequency_mhz(header_.reordered(static_cast<double>(header_.channels) - 0.5)),
        "frequency (MHz)"};
    const Panel dedispersed = figure_.panel(box, time_, frequency);
    dedispersed.image(waterfall, scale_for(waterfall.values));
    for (const double edge : {pulse_.band_low_mhz, pulse_.band_high_mhz}) {
      if (band_.size() < header_.channels)
        dedispersed.line(std::array<Point, 2>{{{time_.from, edge}, {time_.to, edge}}}, kWhite, true);
    }
    dedispersed.caption(fmt::format("DM {:.2f}; {:.3g} ms × {:.3g} MHz", pulse_.dm,
                                    1e3 * dedisperser_.column_s(),
                                    (frequency.to - frequency.from) / static_cast<double>(rows_)));
    figure_.colour_bar(box, scale_for(waterfall.values), "σ");
    draw_curve(figure_, spectrum_box, frequency, spectrum);
  }

  // Times are those of the band's mean delay, so that a wrong DM spreads the pulse both ways.
  void draw_trials(Box box) const {
    const double dm_reach =
        1e-3 * time_.to / dispersion_delay_s(constant_, 1, pulse_.band_low_mhz, pulse_.band_high_mhz);
    const Axis dms{pulse_.dm - dm_reach, pulse_.dm + dm_reach, "DM (pc/cm³)"};
    Grid plane(kTrialDms, columns_.count);
    for (Index row = 0; row < kTrialDms; ++row) {
      const double dm = std::lerp(dms.from, dms.to, (static_cast<double>(row) + 0.5) / kTrialDms);
      dedisperser_.sum(band_, dm, (dm - pulse_.dm) * dedisperser_.mean_delay(band_), plane.row(row));
      smooth(plane.row(row), boxcar_);
    }
    to_noise(plane.values);
    const Panel trials = figure_.panel(box, time_, dms);
    trials.image(plane, scale_for(plane.values));
    trials.caption("DM and time");
    figure_.colour_bar(box, scale_for(plane.values), "σ");
  }

 private:
  // Scales sums by their own noise, which may be red. A close view has too little noise beside the pulse for
  // that, and keeps the scale of the channels' white noise.
  void to_noise(std::span<float> sums) const {
    constexpr Index kLeastWidths = 24;
    if (columns_.count >= kLeastWidths * width_) standardise(sums);
  }

  const Figure& figure_;
  const PulseValues& pulse_;
  const Header& header_;
  double constant_;
  TimeColumns columns_;
  Dedisperser dedisperser_;
  Range band_;
  Index width_;   // of the pulse, in columns
  Index boxcar_;  // the columns that are smoothed over
  Index rows_ = 0;
  Axis time_{};
};

}  // namespace

std::string plot_pulse(const LoggedObservation& observation, const Candidate& candidate, Source& source,
                       const PlotView& view) {
  const PulseValues& pulse = pulse_of(candidate);
  const Header& header = source.header();
  const double constant = observation.settings.of<PulseSettings>().dispersion_constant;
  const Candidate drawn = at_dm(candidate, view.dm.value_or(pulse.dm), constant);
  Cut cut = candidate.kind->cutout_region(drawn, header, observation.settings);
  if (const Index bin = TimeColumns(pulse.width_s, header.spectrum_s, view).bin; bin < cut.bin)
    cut = binned(cut.region, static_cast<double>(bin), header);
  const Excerpt excerpt = masked_excerpt(source, cut, observation, candidate);

  const Figure figure = candidate_figure(800,
                                         fmt::format("DM {:.2f} pc/cm³, {:.3g} ms wide, at {:.4f} s",
                                                     pulse.dm, 1e3 * pulse.width_s, candidate.time_s),
                                         candidate);
  const PulsePanels panels(figure, drawn, excerpt, constant, view);
  panels.draw_profile({80, Figure::kTop, 340, 130});
  panels.draw_waterfall_and_spectrum({80, Figure::kTop + 140, 340, 360}, {80, Figure::kTop + 556, 840, 106});
  panels.draw_trials({580, Figure::kTop + 140, 340, 360});
  draw_beams(figure, {580, Figure::kTop, 340, 88}, observation, candidate);
  return figure.png();
}

}  // namespace beamsift::io
