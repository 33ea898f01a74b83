// The lower part of an observation's overview: its bandpass, and what its search left out.

#include <fmt/core.h>

#include "io/plots/panels.hpp"
#include "io/products/candidate_samples.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

constexpr double kBandPanelPixels = 890;
// The bandpass is the mean of this many spectra, evenly spread through the observation. A wide band gets
// fewer, so that no more than kMostBandpassSamples are read, down to one spectrum.
constexpr Index kBandpassSpectra = 256;
constexpr Index kMostBandpassSamples = Index{1} << 23;

// The mean power of the first beam in each of `columns` stretches of the band, in the order of the channels.
std::vector<double> bandpass_of(Source& source, Index columns) {
  const Header& header = source.header();
  const Index spectra = std::clamp<Index>(kMostBandpassSamples / header.channels, 1,
                                          std::min(kBandpassSpectra, header.spectra));
  std::vector<double> sums(columns);
  std::vector<double> counts(columns);
  for (Index i = 0; i < spectra; ++i) {
    const Index spectrum = (2 * i + 1) * header.spectra / (2 * spectra);
    for (Index first = 0; first < header.channels; first += kMostBandpassSamples) {
      const Excerpt excerpt(source,
                            {{{spectrum, spectrum + 1},
                              Range{first, first + kMostBandpassSamples}.within({0, header.channels})}});
      for (Index channel = first; const float sample : excerpt.samples) {
        const Index column = channel++ * columns / header.channels;
        sums[column] += std::isnan(sample) ? 0 : sample;
        counts[column] += std::isnan(sample) ? 0 : 1;
      }
    }
  }
  std::ranges::transform(sums, counts, sums.begin(), std::divides{});
  return sums;
}

void draw_bandpass(const Figure& figure, Box box, const Axis& frequency,
                   const std::filesystem::path& directory, const Json& record) try {
  const std::shared_ptr<Source> source = open_input(directory, record, 0).source;
  const Header& header = source->header();
  const Index columns = std::min(header.channels, static_cast<Index>(box.width));
  std::vector<Point> points;
  Bounds powers{NAN, NAN};
  for (const double power : bandpass_of(*source, columns)) {
    const double share = (static_cast<double>(points.size()) + 0.5) / static_cast<double>(columns);
    points.push_back({header.frequency_mhz(share * static_cast<double>(header.channels) - 0.5), power});
    powers = {std::fmin(powers.low, power), std::fmax(powers.high, power)};
  }
  if (std::isnan(powers.low)) throw InputError("none of its samples could be read");
  const Panel panel = figure.panel(box, frequency, Axis::around(powers.low, powers.high, "mean power"));
  panel.line(points, kInk);
  panel.caption("bandpass");
} catch (const InputError& error) {
  figure.panel(box, frequency, {0, 1}).caption(fmt::format("no bandpass: {}", error.what()));
}

// The share of the samples that is left out, along one axis. Each of its cells is one pixel wide.
class LeftOut {
 public:
  explicit LeftOut(Axis axis) : axis_(std::move(axis)), shares_(static_cast<Index>(kBandPanelPixels)) {}

  void add(double from, double to, double share) {
    const auto [low, high] = std::minmax({cell_at(from), cell_at(to)});
    const Range cells = Range{floor_to_index(low), floor_to_index(high) + 1}.within({0, std::ssize(shares_)});
    for (Index cell = cells.begin; cell < cells.end; ++cell)
      shares_[cell] +=
          share * (std::min(high, static_cast<double>(cell + 1)) - std::max(low, static_cast<double>(cell)));
  }

  // Any share at all is drawn at least a pixel high, so that a short flag is not lost.
  void draw(const Panel& panel, Colour colour, double height) const {
    const double step = (axis_.to - axis_.from) / kBandPanelPixels;
    for (double at = axis_.from + step / 2; const double share : shares_) {
      if (share > 1e-9) panel.bar({at, std::max(100 * share, 100 / height)}, step, colour);
      at += step;
    }
  }

 private:
  double cell_at(double value) const {
    return kBandPanelPixels * (value - axis_.from) / (axis_.to - axis_.from);
  }

  Axis axis_;
  std::vector<double> shares_;
};

}  // namespace

void draw_band_panels(const Figure& figure, double top, const std::filesystem::path& directory,
                      const Json& record) {
  const Header header = header_from(record.at("header"));
  const auto edge_mhz = [&](double channel) { return header.frequency_mhz(channel - 0.5); };
  const auto channels = static_cast<double>(header.channels);
  const auto spectra = static_cast<double>(std::max<Index>(header.spectra, 1));
  const auto [low_mhz, high_mhz] = std::minmax({edge_mhz(0), edge_mhz(channels)});
  const Axis frequency{low_mhz, high_mhz, "frequency (MHz)"};
  const Axis time{0, spectra * header.spectrum_s, "time (s)"};
  draw_bandpass(figure, {80, top, kBandPanelPixels, 120}, {low_mhz, high_mhz}, directory, record);

  // Each by frequency, and then by time.
  std::array absent{LeftOut(frequency), LeftOut(time)};
  std::array flagged = absent;
  for (const Json& region : record.value("not_searched", Json::array())) {
    const auto ends = [&](const char* key) {
      return Bounds{region.at(key).at(0), region.at(key).at(1).get<double>() + 1};
    };
    const Bounds band = ends("channels");
    const Bounds stretch = ends("spectra");
    const double beams = region.at("beam").is_null() ? 1 : static_cast<double>(record.at("beams").size());
    absent[0].add(edge_mhz(band.low), edge_mhz(band.high), (stretch.high - stretch.low) / spectra / beams);
    absent[1].add(stretch.low * header.spectrum_s, stretch.high * header.spectrum_s,
                  (band.high - band.low) / channels / beams);
  }
  for (const Json& cause : record.value("removed", Json())) {
    for (const Json& run : cause.at("channels"))
      flagged[0].add(edge_mhz(run.at(0)), edge_mhz(run.at(1).get<double>() + 1), run.at(2));
    for (const Json& run : cause.at("times_s")) flagged[1].add(run.at(0), run.at(1), run.at(2));
  }
  constexpr Colour kGrey{0.6, 0.6, 0.6, 1};
  constexpr Colour kRed{0.8, 0.1, 0.1, 1};
  constexpr double kHeight = 70;
  for (const int i : {0, 1}) {
    const Panel panel = figure.panel({80, top + 130 + 130 * i, kBandPanelPixels, kHeight},
                                     i == 0 ? frequency : time, {0, 100, "left out (%)"});
    absent[i].draw(panel, kGrey, kHeight);
    flagged[i].draw(panel, kRed, kHeight);
  }
  figure.key({700, top + 235}, kGrey, "masked or missing");
  figure.key({860, top + 235}, kRed, "flagged");
}

}  // namespace beamsift::io
