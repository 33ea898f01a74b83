#include <fmt/core.h>

#include "io/plots/panels.hpp"
#include "io/plots/plots.hpp"
#include "pipeline/drift/fields.hpp"

namespace beamsift::io {
namespace {

// A tone's track, in Hz from the plot's zero of frequency and in seconds from the start of an excerpt.
struct PlottedTrack {
  double hz_at(double time_s) const { return hz + drift_hz_s * (time_s - from_s); }

  double from_s;
  double hz;
  double drift_hz_s;
};

// An excerpt with each spectrum standardised, so that changes of gain do not show.
class Spectra {
 public:
  Spectra(Excerpt excerpt, double zero_mhz) : excerpt_(std::move(excerpt)), zero_mhz_(zero_mhz) {
    for (Index row = 0; row < header().spectra; ++row)
      standardise(std::span(excerpt_.row(row), header().channels));
  }

  const Header& header() const { return excerpt_.header; }
  Axis band() const {
    const auto hz = [&](double channel) {
      return 1e6 * (header().frequency_mhz(header().reordered(channel)) - zero_mhz_);
    };
    return {hz(-0.5), hz(static_cast<double>(header().channels) - 0.5)};
  }

  // Sums the samples into cells of `band` and of time, with the first spectrum at the top. Each sum is
  // divided by the square root of its count. Each spectrum is first moved back by the drift since `from_s`.
  Grid gridded(const Axis& band, Index rows, Index columns, double drift_hz_s = 0, double from_s = 0) const {
    Grid sums(std::min(rows, header().spectra), columns);
    Grid counts = sums;
    for (Index spectrum = 0; spectrum < header().spectra; ++spectrum) {
      const Index row = sums.rows - 1 - spectrum * sums.rows / header().spectra;
      const double moved_hz =
          drift_hz_s * ((static_cast<double>(spectrum) + 0.5) * header().spectrum_s - from_s);
      for (Index channel = 0; channel < header().channels; ++channel) {
        const double hz = 1e6 * (header().frequency_mhz(static_cast<double>(channel)) - zero_mhz_) - moved_hz;
        const double column = static_cast<double>(columns) * (hz - band.from) / (band.to - band.from);
        const float value = excerpt_.row(spectrum)[channel];
        if (!(column >= 0 && column < static_cast<double>(columns)) || std::isnan(value)) continue;
        sums.at(row, static_cast<Index>(column)) += value;
        counts.at(row, static_cast<Index>(column)) += 1;
      }
    }
    for (std::size_t i = 0; i < sums.values.size(); ++i) sums.values[i] /= std::sqrt(counts.values[i]);
    return sums;
  }

 private:
  Excerpt excerpt_;
  double zero_mhz_;
};

// Returns how many columns to draw. None is narrower than a channel, `finest_hz`, or two pixels. A third of
// the tone's width shows its shape.
Index columns_for(const Axis& band, const Header& header, double finest_hz, Box box) {
  const double columns = (band.to - band.from) / std::max(header.channel_hz(), finest_hz) + 1e-3;
  return static_cast<Index>(std::clamp(columns, 1.0, box.width / 2));
}

// Draws a dashed line on each side of the track, so that the signal is not hidden.
void draw_track(const Panel& panel, const PlottedTrack& track, double duration_s, double beside_hz) {
  for (const double side : {-beside_hz, beside_hz})
    panel.line(
        std::array<Point, 2>{{{track.hz_at(0) + side, 0}, {track.hz_at(duration_s) + side, duration_s}}},
        kWhite, true);
}

double guide_distance_hz(const Axis& band, double width_hz) {
  return 1.5 * width_hz + (band.to - band.from) / 40;
}

std::string offset_label(double zero_mhz) { return fmt::format("frequency from {:.6f} MHz (Hz)", zero_mhz); }

}  // namespace

std::string plot_tone(const LoggedObservation& observation, const Candidate& candidate, Source& source,
                      const PlotView& view) {
  const ToneValues& tone = tone_of(candidate);
  const Cut cut = candidate.kind->cutout_region(candidate, source.header(), observation.settings);
  const Spectra spectra(masked_excerpt(source, cut, observation, candidate), candidate.frequency_mhz);
  const Header& header = spectra.header();
  const PlottedTrack track{seconds_into(header, candidate.mjd), 0, tone.drift_hz_s};
  const Figure figure = candidate_figure(640,
                                         fmt::format("{:.7f} MHz, drifting by {:+.4f} Hz/s, {:.3g} Hz wide",
                                                     candidate.frequency_mhz, tone.drift_hz_s, tone.width_hz),
                                         candidate);

  const Box box{80, Figure::kTop + 140, 840, 360};
  Axis band = spectra.band();
  if (view.zoom) {
    const double middle_hz = track.hz_at(header.duration_s() / 2);
    const double half_hz = std::max((band.to - band.from) / 2 / *view.zoom, header.channel_hz());
    band = {middle_hz - half_hz, middle_hz + half_hz};
  }
  band.label = offset_label(candidate.frequency_mhz);
  const Index rows = view.resolution_s
                         ? std::llround(std::clamp(header.duration_s() / *view.resolution_s, 1.0, box.height))
                         : 64;
  const double finest_hz = view.resolution_mhz ? 1e6 * *view.resolution_mhz : tone.width_hz / 3;
  const Grid waterfall = spectra.gridded(band, rows, columns_for(band, header, finest_hz, box));
  const Panel panel = figure.panel(box, band, {header.duration_s(), 0, "time in the window (s)"});
  panel.image(waterfall, scale_for(waterfall.values));
  draw_track(panel, track, header.duration_s(), guide_distance_hz(band, tone.width_hz));
  figure.colour_bar(box, scale_for(waterfall.values), "σ");

  const Box upper{box.left, Figure::kTop, 540, 88};
  const double reach_hz = std::max(64.5 * header.channel_hz(), 8 * tone.width_hz);
  const Axis near{-reach_hz, reach_hz, "frequency from the track, with the drift taken out (Hz)"};
  Grid spectrum = spectra.gridded(near, 1, columns_for(near, header, tone.width_hz / 3, upper),
                                  tone.drift_hz_s, track.from_s);
  smooth(spectrum.values, std::max<Index>(1, std::llround(tone.width_hz / (2 * reach_hz) *
                                                          static_cast<double>(spectrum.columns))));
  draw_curve(figure, upper, near, spectrum.values);
  draw_beams(figure, {710, upper.top, 210, upper.height}, observation, candidate);
  return figure.png();
}

std::string plot_cadence(const std::string& title, const std::string& note, double width_hz,
                         std::span<const StackedScan> scans) {
  constexpr double kScanPixels = 110;
  const double zero_mhz = scans.front().frequency_mhz;
  Axis band{0, 0};
  for (const StackedScan& scan : scans) {
    const double first_hz = 1e6 * (scan.frequency_mhz - zero_mhz);
    const double last_hz = first_hz + scan.drift_hz_s * scan.duration_s;
    band = {std::min({band.from, first_hz, last_hz}), std::max({band.to, first_hz, last_hz})};
  }
  const double beside_hz = std::max(40 * width_hz, (band.to - band.from) / 8);
  band = {band.from - beside_hz, band.to + beside_hz};

  const Box all{80, Figure::kTop - 18, 840, kScanPixels * static_cast<double>(scans.size()) - 12};
  const Figure figure(all.top + all.height + 56, title, std::span(&note, 1));
  struct Drawn {
    Panel panel;
    Grid grid;
    PlottedTrack track;
  };
  std::vector<Drawn> drawn;
  ColourScale scale = scale_for({});
  for (const StackedScan& scan : scans) {
    const Box box{all.left, all.top + kScanPixels * static_cast<double>(drawn.size()), all.width,
                  kScanPixels - 12};
    if (&scan == &scans.back()) band.label = offset_label(zero_mhz);
    Drawn& one = drawn.emplace_back(Drawn{figure.panel(box, band, {scan.duration_s, 0, "time (s)"}),
                                          Grid(1, 1),
                                          {0, 1e6 * (scan.frequency_mhz - zero_mhz), scan.drift_hz_s}});
    one.grid.values = {NAN};
    if (!scan.source) continue;
    const Header& header = scan.source->header();
    one.track.from_s = header.spectrum_s / 2;
    const Cut cut = cut_between(zero_mhz + 1e-6 * band.from, zero_mhz + 1e-6 * band.to,
                                seconds_into(header, scan.mjd) - one.track.from_s, scan.duration_s, header);
    const Spectra spectra(Excerpt(*scan.source, cut), zero_mhz);
    if (spectra.header().spectra > 0)
      one.grid = spectra.gridded(band, 32, columns_for(band, header, width_hz / 3, box));
    scale.high = std::max(scale.high, scale_for(one.grid.values).high);
  }
  for (std::size_t i = 0; i < scans.size(); ++i) {
    drawn[i].panel.image(drawn[i].grid, scale);
    draw_track(drawn[i].panel, drawn[i].track, scans[i].duration_s, guide_distance_hz(band, width_hz));
    drawn[i].panel.caption(scans[i].caption);
  }
  figure.colour_bar(all, scale, "σ");
  return figure.png();
}

}  // namespace beamsift::io
