#include "pipeline/drift/kind.hpp"

#include <fmt/core.h>

#include "pipeline/cutout/excerpt.hpp"
#include "pipeline/drift/memory.hpp"

namespace beamsift {
namespace {

// One observation's drift search. Its blocks are single beams of one tile and window.
class DriftSearch final : public Search {
 public:
  // The canceller needs its reference beams before it can treat any other, so they are read first.
  DriftSearch(const DriftKind& drift, DriftPlan plan)
      : Search(drift, plan.settings.snr),
        drift_(drift),
        plan_(std::move(plan)),
        order_(plan_.field.references) {
    for (Index beam = 0; beam < plan_.beams; ++beam) {
      if (!std::ranges::binary_search(plan_.field.references, beam)) order_.push_back(beam);
    }
  }

  const Plan& plan() const override { return plan_; }
  MemoryPlan plan_memory(const BackendLimits& limits, const BufferSettings& settings,
                         Intake intake) const override {
    return beamsift::plan_memory(plan_, limits, settings, intake);
  }
  // Divides the band among the cards, but never so finely that most of a part's work would be its overlap
  // with its neighbours.
  std::vector<std::shared_ptr<const Search>> divide(Index cards) const override {
    const Index count = std::min(plan_.own.size() / (2 * plan_.shard_overlap()), cards);
    std::vector<std::shared_ptr<const Search>> parts;
    for (Index index = 0; index < count && count > 1; ++index) {
      DriftPlan part = plan_;
      part.take(plan_.shard.divided({index, count}));
      parts.push_back(drift_.search(std::move(part)));
    }
    return parts;
  }
  std::unique_ptr<Pass> start(const MemoryPlan& memory, Queues queues) const override {
    return start_pass(plan_, memory, *this, queues, drift_.kernels);
  }

  Index windows(const MemoryPlan& /*memory*/, Index spectra) const override { return plan_.windows(spectra); }
  Range window(const MemoryPlan& /*memory*/, Index index, Index spectra) const override {
    return plan_.window(index, spectra);
  }
  Range loaded(const MemoryPlan& memory, Index tile) const override {
    return Tile(plan_, memory.core_channels, tile).loaded;
  }
  Range core(const MemoryPlan& memory, Index tile) const override {
    return Tile(plan_, memory.core_channels, tile).core.within(plan_.own);
  }
  Index beam_read(Index place) const override { return order_[place]; }
  bool carries_state() const override { return false; }
  Index lookback() const override { return plan_.tree.spectra; }

  std::optional<SignalModel> signal_model(const InjectionSettings& settings) const override {
    return beamsift::signal_model(plan_, settings.of<ToneInjection>());
  }
  double expected_false_alarms(Index spectra) const override { return plan_.expected_false_alarms(spectra); }
  std::vector<Figure> figures(Index spectra) const override {
    return {{"windows", plan_.windows(spectra)},
            {"window_spectra", Index{plan_.tree.spectra}},
            {"max_rate_hz_s", std::round(plan_.drift_hz_s(plan_.max_rate) * 1e5) / 1e5},
            {"max_width_hz", plan_.max_width * plan_.header.channel_hz()},
            {"coarse_size", plan_.coarse.size},
            {"coarse_rule", plan_.coarse.rule},
            {"dc_spike", plan_.coarse.dc_spike.has_value()}};
  }
  std::vector<std::string> describe(const MemoryPlan& memory) const override {
    const Header& header = plan_.header;
    std::vector<std::string> sentences{
        fmt::format(
            "drift search to ±{:.4g} Hz/s at S/N {}; {} channels of {:.4g} Hz; {} window(s) of {} spectra",
            plan_.drift_hz_s(plan_.max_rate), plan_.settings.snr, header.channels, header.channel_hz(),
            header.spectra == kOpenEnded ? "overlapping" : std::to_string(plan_.windows(header.spectra)),
            plan_.tree.spectra),
        fmt::format("coarse channel size {} ({}), {} DC spike repair", plan_.coarse.size, plan_.coarse.rule,
                    plan_.coarse.dc_spike ? "with" : "no"),
        fmt::format("{} tile(s) of {} channels, {}", memory.tiles,
                    std::min(memory.core_channels, header.channels), memory_text(memory)),
    };
    if (const Range own = header.reordered(plan_.own); !plan_.shard.whole())
      sentences.push_back(fmt::format("this shard has channels {} to {}", own.begin, own.end - 1));
    return sentences;
  }

 private:
  const DriftKind& drift_;
  DriftPlan plan_;
  std::vector<Index> order_;  // the beams, as they are read
};

}  // namespace

std::shared_ptr<const Search> DriftKind::search(DriftPlan plan) const {
  return std::make_shared<DriftSearch>(*this, std::move(plan));
}

std::shared_ptr<const Search> DriftKind::plan(const Header& header, BeamField field,
                                              const SearchSettings& settings) const {
  DriftPlan whole(header, std::move(field), settings.of<DriftSettings>(), settings.masks);
  whole.take(settings.shard);
  return search(std::move(whole));
}

Index DriftKind::lookahead(const Header& header, const SearchSettings& settings,
                           const BufferSettings& /*buffer*/) const {
  // All data that are longer than a window get the same plan. One spectrum more than the longest window
  // allowed is enough for the plan to refuse the settings.
  const double asked = asked_spectra(header, settings.of<DriftSettings>());
  return static_cast<Index>(std::min<double>(asked, kMaxWindowSpectra + 1));
}

// A cut-out holds the tone's window, and on each side of its track enough channels to show the noise: 128
// channels, 8 widths or a quarter of the track's extent, whichever is most. Those three are a judgement of
// what makes a readable picture.
Cut DriftKind::cutout_region(const Candidate& candidate, const Header& header,
                             const SearchSettings& /*settings*/) const {
  const ToneValues& tone = tone_of(candidate);
  const double drifted_hz = tone.drift_hz_s * tone.duration_s;
  const double beside_hz = std::max({128 * header.channel_hz(), 8 * tone.width_hz, std::abs(drifted_hz) / 4});
  return cut_between(candidate.frequency_mhz + 1e-6 * (std::min(0.0, drifted_hz) - beside_hz),
                     candidate.frequency_mhz + 1e-6 * (std::max(0.0, drifted_hz) + beside_hz),
                     seconds_into(header, candidate.mjd) - header.spectrum_s / 2, tone.duration_s, header);
}

}  // namespace beamsift
