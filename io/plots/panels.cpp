#include "io/plots/panels.hpp"

#include <fmt/core.h>

#include <charconv>

#include "io/plots/plots.hpp"
#include "io/products/candidate_mask.hpp"
#include "io/products/candidate_samples.hpp"
#include "io/products/tables.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::io {

Excerpt masked_excerpt(Source& source, const Cut& cut, const SearchFrame& observation,
                       const Candidate& candidate) {
  Excerpt excerpt(source, cut);
  if (excerpt.samples.empty()) throw InputError("none of its samples could be read");
  for (const Range& columns : candidate_mask(observation, candidate, excerpt.header)) {
    for (Index row = 0; row < excerpt.header.spectra; ++row)
      std::fill_n(excerpt.row(row) + columns.begin, columns.size(), NAN);
  }
  return excerpt;
}

// The first estimate comes from the quartiles, which are 1.35 σ apart in Gaussian noise. Two passes then take
// the mean and the deviation of the values within 4 σ. Coarsely quantised samples may have equal quartiles,
// and then the first pass takes all the values.
void standardise(std::span<float> values) {
  std::vector<float> present;
  std::ranges::copy_if(values, std::back_inserter(present), [](float value) { return !std::isnan(value); });
  if (present.empty()) return;
  const auto quartile = [&](Index which) {
    const auto nth = present.begin() + which * std::ssize(present) / 4;
    std::ranges::nth_element(present, nth);
    return double{*nth};
  };
  double mean = quartile(2);
  double sigma = (quartile(3) - quartile(1)) / 1.35;
  for (int pass = 0; pass < 2; ++pass) {
    const double reach = sigma > 0 ? 4 * sigma : INFINITY;
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (const float value : present) {
      if (std::abs(value - mean) > reach) continue;
      ++count;
      sum += value - mean;
      squares += (value - mean) * (value - mean);
    }
    mean += sum / count;
    const double spread = std::sqrt(squares / count - (sum / count) * (sum / count));
    if (spread > 0) sigma = spread;
  }
  for (float& value : values) value = sigma > 0 ? static_cast<float>((value - mean) / sigma) : NAN;
}

void smooth(std::span<float> values, Index width) {
  const std::vector<float> plain(values.begin(), values.end());
  for (Index i = 0; i < std::ssize(plain); ++i) {
    const Range near = Range{0, width}.shifted(i - width / 2).within({0, std::ssize(plain)});
    float sum = 0;
    float count = 0;
    for (Index j = near.begin; j < near.end; ++j) {
      sum += std::isnan(plain[j]) ? 0 : plain[j];
      count += std::isnan(plain[j]) ? 0 : 1;
    }
    values[i] = sum / std::sqrt(count);
  }
}

ColourScale scale_for(std::span<const float> values) {
  ColourScale scale{-1.5, 4};
  for (const float value : values) scale.high = std::fmax(scale.high, value);
  return scale;
}

Figure candidate_figure(double height, const std::string& measured, const Candidate& candidate) {
  const std::array notes{
      fmt::format("{:.50}{}beam {}, {}, id {}", candidate.source, candidate.source.empty() ? "" : ", ",
                  candidate.beam_name(), candidate.utc, candidate.id),
      fmt::format("{}: {}", candidate.verdict_name(), candidate.reason)};
  return {height, fmt::format("S/N {:.1f}, {}", candidate.snr, measured), notes};
}

void draw_curve(const Figure& figure, Box box, const Axis& axis, std::span<const float> snrs) {
  std::vector<Point> points;
  for (std::size_t i = 0; i < snrs.size(); ++i) {
    const double share = (static_cast<double>(i) + 0.5) / static_cast<double>(snrs.size());
    points.push_back({std::lerp(axis.from, axis.to, share), snrs[i]});
  }
  figure.panel(box, axis, Axis::around(-3, scale_for(snrs).high, "S/N (σ)")).line(points, kInk);
}

Axis beam_axis(const LoggedObservation& observation) {
  return {-0.999, static_cast<double>(std::ranges::max(observation.beams)) + 0.999, "beam", 1};
}

void draw_beams(const Figure& figure, Box box, const LoggedObservation& observation,
                const Candidate& candidate) {
  double highest = candidate.snr;
  for (const BeamSnr& beam : candidate.beams) highest = std::max(highest, beam.snr);
  const Panel panel = figure.panel(box, beam_axis(observation), {0, 1.3 * highest, "S/N (σ)"});
  for (const auto& [beam, snr] : candidate.beams)
    panel.bar({static_cast<double>(beam), snr}, 0.7, beam == candidate.beam ? kOrange : kBlue);
  panel.caption(fmt::format("seen in {} of {}", candidate.beams.size(), observation.beams.size()));
}

// A cut-out has three times the width that a pulse's plot shows by default, which bounds the zoom. The other
// bounds only refuse nonsense.
Fields fields_of(PlotView& view) {
  return {{.name = "zoom",
           .member = &view.zoom,
           .bounds = {0.33, 1000},
           .help = "Show this many times less time around a pulse, or band around a tone",
           .flag = "--zoom"},
          {.name = "at_dm",
           .member = &view.dm,
           .unit = "pc/cm3",
           .bounds = kDmBounds,
           .help = "Dedisperse pulses at this DM (default: their own)",
           .flag = "--at-dm"},
          {.name = "resolution_s",
           .member = &view.resolution_s,
           .unit = "s",
           .bounds = {1e-9, 1e6},
           .help = "The length of the waterfall's cells",
           .flag = "--resolution-s"},
          {.name = "resolution_mhz",
           .member = &view.resolution_mhz,
           .unit = "MHz",
           .bounds = {1e-12, 1e6},
           .help = "The width of the waterfall's cells",
           .flag = "--resolution-mhz"}};
}

void set_view(PlotView& view, const std::string& name, const std::string& text) {
  const Fields fields = fields_of(view);
  const Field* field = find_field(fields, name);
  if (field == nullptr) throw UsageError(fmt::format("{}: there is no such key", name));
  double value = NAN;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || !field->bounds.hold(value))
    throw UsageError(fmt::format("{}: '{}' is not a number from {} to {}", name, text, field->bounds.low,
                                 field->bounds.high));
  *field->as<std::optional<double>>() = value;
}

std::string plot_candidate(const std::filesystem::path& directory, const LoggedObservation& observation,
                           const Candidate& candidate, const PlotView& view) {
  const auto plot = products_of(*candidate.kind).plot;
  if (plot == nullptr) throw InputError("its kind of search has no plot");
  const auto source =
      open_samples(directory, observation, candidate, view.is_default() ? TryFirst::cutout : TryFirst::input)
          .source;
  return plot(observation, candidate, *source, view);
}

}  // namespace beamsift::io
