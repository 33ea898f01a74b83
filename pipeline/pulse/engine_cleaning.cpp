#include "pipeline/backend/batches.hpp"
#include "pipeline/pulse/engine.hpp"

namespace beamsift {
namespace {

template <class Test>
std::vector<Range> runs_where(Index count, const Test& holds) {
  std::vector<Range> runs;
  for (Index i = 0; i < count; ++i) {
    if (!holds(i)) continue;
    if (runs.empty() || runs.back().end < i) runs.push_back({i, i});
    ++runs.back().end;
  }
  return runs;
}

SpanUse describe_use(const PulsePlan& plan, const SpanInput& input, std::span<const int> tallies,
                     std::span<const ChannelUse> uses) {
  const Range spectra{0, std::ssize(input.spectra)};
  const Index used = std::ranges::count(uses, ChannelUse::used);
  const Index flagged = std::ranges::count(uses, ChannelUse::flagged);
  SpanUse use;
  for (const int tally : tallies.first(spectra.end)) {
    use.valid += std::max(tally, 0);
    use.flagged += tally == kImpulseTally ? used + flagged : (tally > 0 ? flagged : 0);
  }

  std::vector<bool> known_spectra(spectra.end);
  std::vector<bool> known_channels(plan.header.channels);
  const auto mark = [](std::vector<bool>& known, Range range) {
    std::fill(known.begin() + range.begin, known.begin() + range.end, true);
  };
  for (const Range& masked : plan.masked) mark(known_channels, masked);
  for (const Region& region : input.missing) {
    if (region.channels == plan.band()) mark(known_spectra, region.spectra);
    if (region.spectra == spectra) mark(known_channels, region.channels);
  }
  for (const Range& run :
       runs_where(spectra.end, [&](Index i) { return tallies[i] == 0 && !known_spectra[i]; }))
    use.holes.push_back({run, plan.band()});
  if (use.valid == 0) return use;
  for (const Range& run : runs_where(
           plan.header.channels, [&](Index i) { return uses[i] == ChannelUse::empty && !known_channels[i]; }))
    use.holes.push_back({spectra, run});
  return use;
}

}  // namespace

void PulseEngine::unpack(std::span<const SpanInput> inputs) {
  const Plane plane = work_.cleaning.plane;
  std::vector<const std::byte*> spectra;
  spectra.reserve(plane.rows);
  std::vector<Blank> blanks;
  const auto add_blank = [&](Range rows, Range channels) {
    if (rows.empty()) return;
    blanks.push_back({static_cast<int>(channels.begin), static_cast<int>(channels.end),
                      static_cast<int>(rows.begin), static_cast<int>(rows.end), 0});
  };
  for (const Range& masked : plan_.masked) add_blank({0, plane.rows}, masked);
  for (const SpanInput& input : inputs) {
    const Index first = std::ssize(spectra);
    spectra.insert(spectra.end(), input.spectra.begin(), input.spectra.end());
    add_blank({std::ssize(spectra), first + plan_.span}, plan_.band());
    spectra.resize(first + plan_.span, input.spectra.front());
    for (const Region& region : input.missing) add_blank(region.spectra.shifted(first), region.channels);
  }

  lane_.write(work_.spectra, spectra);
  const Header& header = plan_.header;
  lane_.unpack({work_.spectra, header.sample_type, header.descending(), 0, plane.width, plane,
                header.saturated_value()});
  in_batches<Blank>(lane_, blanks, work_.blanks, PulseWorkspace::kBatch,
                    [&](Index count) { lane_.blank(plane, work_.blanks, count); });
}

std::vector<SpanUse> PulseEngine::clean(std::span<const SpanInput> inputs) {
  unpack(inputs);
  Cleaning& cleaning = work_.cleaning;
  cleaning.history.end += plan_.span;
  std::swap(work_.states[0], work_.states[1]);
  cleaning.earlier_states = work_.states[0];
  cleaning.states = work_.states[1];
  cleaning.again = false;
  lane_.measure_channels(cleaning);
  lane_.remove_common_mode(cleaning);
  const std::vector<CommonMode> modes = lane_.read(cleaning.modes, beams());
  cleaning.again = true;
  if (std::ranges::count(modes, 1, &CommonMode::subtract) > 0) lane_.measure_channels(cleaning);
  lane_.store_span(cleaning);

  const std::vector<int> tallies = lane_.read(cleaning.tallies, cleaning.plane.rows);
  const std::vector<ChannelUse> uses = lane_.read(cleaning.uses, cleaning.channel_count());
  const Index channels = plan_.header.channels;
  std::vector<SpanUse> result;
  for (Index beam = 0; beam < beams(); ++beam) {
    result.push_back(describe_use(plan_, inputs[beam],
                                  std::span(tallies).subspan(beam * plan_.span, plan_.span),
                                  std::span(uses).subspan(beam * channels, channels)));
    result.back().zero_dm = modes[beam].subtract * result.back().valid;
  }
  return result;
}

}  // namespace beamsift
