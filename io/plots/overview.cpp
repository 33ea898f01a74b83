#include <fmt/core.h>

#include "io/plots/panels.hpp"
#include "io/plots/plots.hpp"
#include "io/products/tables.hpp"

namespace beamsift::io {

// The verdicts in the order of drawing, so that `candidate` is on top.
constexpr std::array kVerdicts{"rfi", "injection", "candidate"};
constexpr std::array kVerdictColours{Colour{0.5, 0.5, 0.5, 0.5}, kBlue, kOrange};
// Only this many of the strongest of each verdict are drawn, which bounds the memory. A judgement.
constexpr std::size_t kMostMarks = 2000;

void Overview::add(const Candidate& candidate) {
  const auto verdict =
      std::ranges::find(kVerdicts, std::string_view(candidate.verdict_name())) - kVerdicts.begin();

  ++counts_[verdict];
  if (candidate.beam != kBeamMean && candidate.is_candidate()) ++by_beam_[candidate.beam];
  std::vector<Mark>& heap = marks_[verdict];
  heap.push_back(
      {candidate.snr, candidate.time_s, candidate.kind->slant(candidate), candidate.frequency_mhz});
  std::ranges::push_heap(heap, std::greater{}, &Mark::snr);
  if (heap.size() <= kMostMarks) return;
  std::ranges::pop_heap(heap, std::greater{}, &Mark::snr);
  heap.pop_back();
}

std::string Overview::plot(const std::filesystem::path& directory, const Json& record) const {
  constexpr double kCandidatesHeight = 720;
  const LoggedObservation observation = LoggedObservation::from(record).value();
  const Header& header = observation.header;
  const KindProducts& kind = products_of(*observation.kind);
  // Signals that last from window to window are told apart by frequency, and others by time.
  const bool lasting = observation.window_spectra > 0;
  const bool all = std::ranges::max(counts_) <= Index{kMostMarks};
  const std::array notes{fmt::format("{}, observation {}", utc(header.start_mjd, 0), observation.id),
                         fmt::format("Larger dots are stronger.{}",
                                     all ? "" : " Only the strongest 2,000 of each verdict are drawn.")};
  const Figure figure(kCandidatesHeight + kBandPanelsHeight,
                      fmt::format("{} in {:.60}", kind.title,
                                  header.source.empty() ? observation.inputs.front() : header.source),
                      notes);
  for (std::size_t i = 0; i < kVerdicts.size(); ++i)
    figure.key({840, 58 - 19 * static_cast<double>(i)}, kVerdictColours[i],
               fmt::format("{} {}", counts_[i], kVerdicts[i]));
  draw_band_panels(figure, kCandidatesHeight + 10, directory, record);

  // Each axis covers what was searched, where that is known, and every mark.
  const auto axis = [&](double Mark::*field, double low, double high, const char* label) {
    for (const std::vector<Mark>& marks : marks_) {
      for (const Mark& mark : marks) std::tie(low, high) = std::minmax({low, high, mark.*field});
    }
    return std::pair(field, Axis::around(low, high, label));
  };
  const auto time = axis(&Mark::time_s, 0, header.duration_s(), "time (s)");
  const auto slant = axis(&Mark::slant, 0 - observation.max_rate_hz_s,
                          lasting ? observation.max_rate_hz_s : 10, kind.slant_label);
  const auto frequency =
      axis(&Mark::frequency_mhz, header.frequency_mhz(header.reordered(0.0)),
           header.frequency_mhz(header.reordered(static_cast<double>(header.channels))), "frequency (MHz)");
  const auto snr = axis(&Mark::snr, 0, 10, "S/N (σ)");
  const auto scatter = [&](Box box, const auto& x, const auto& y) {
    const Panel panel = figure.panel(box, x.second, y.second);
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      for (const Mark& mark : marks_[i])
        panel.dot({mark.*x.first, mark.*y.first}, std::clamp(2.5 * std::log(mark.snr / 3), 2.0, 12.0),
                  kVerdictColours[i]);
    }
  };
  scatter({80, Figure::kTop, 890, 330}, lasting ? frequency : time, slant);
  scatter({80, 476, 400, 190}, slant, snr);

  const Box corner{570, 476, 400, 190};
  if (observation.beams.size() == 1) {
    scatter(corner, time, lasting ? slant : snr);
    return figure.png();
  }
  Index most = 1;
  for (const auto& [beam, count] : by_beam_) most = std::max(most, count);
  const Panel beams =
      figure.panel(corner, beam_axis(observation), {0, 1.1 * static_cast<double>(most), "candidates", 1});
  for (const auto& [beam, count] : by_beam_)
    beams.bar({static_cast<double>(beam), static_cast<double>(count)}, 0.7, kOrange);
  return figure.png();
}

}  // namespace beamsift::io
