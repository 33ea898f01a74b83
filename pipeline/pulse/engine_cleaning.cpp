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

  // The samples of each spectrum and channel that are known to be missing.
  std::vector<Index> of_spectra(spectra.end);
  std::vector<Index> of_channels(plan.header.channels);
  const auto count = [](std::vector<Index>& known, Range range, Index samples) {
    for (Index i = range.begin; i < range.end; ++i) known[i] += samples;
  };
  for (const Range& masked : plan.masked) count(of_channels, masked, spectra.end);
  for (const Region& region : input.missing) {
    count(of_spectra, region.spectra, region.channels.size());
    count(of_channels, region.channels, region.spectra.size());
  }
  for (const Range& run : runs_where(
           spectra.end, [&](Index i) { return tallies[i] == 0 && of_spectra[i] < plan.header.channels; }))
    use.holes.push_back({run, plan.band()});
  if (use.valid == 0) return use;
  for (const Range& run : runs_where(plan.header.channels, [&](Index i) {
         return uses[i] == ChannelUse::empty && of_channels[i] < spectra.end;
       }))
    use.holes.push_back({spectra, run});
  return use;
}

}  // namespace

void PulseEngine::unpack(std::span<const SpanInput> inputs) {
  const Plane plane = work_.cleaning.plane;
  std::vector<const std::byte*> spectra;
  spectra.reserve(plane.rows);
  for (const SpanInput& input : inputs) {
    spectra.insert(spectra.end(), input.spectra.begin(), input.spectra.end());
    spectra.resize(round_up(std::ssize(spectra), plan_.span), input.spectra.front());
  }
  lane_.write(work_.spectra, spectra);
  const Header& header = plan_.header;
  lane_.unpack({work_.spectra, header.sample_type, header.descending(), 0, plane.width, plane,
                header.saturated_value()});

  // A blank's cost grows with the rows of its plane, so each beam's are kept to its own.
  const auto blank = [&](Plane part, const std::vector<Region>& regions) {
    std::vector<Blank> blanks;
    for (const auto& [rows, channels] : regions) {
      if (rows.empty()) continue;
      blanks.push_back({static_cast<int>(channels.begin), static_cast<int>(channels.end),
                        static_cast<int>(rows.begin), static_cast<int>(rows.end), 0});
    }
    in_batches<Blank>(lane_, blanks, work_.blanks, PulseWorkspace::kBatch,
                      [&](Index count) { lane_.blank(part, work_.blanks, count); });
  };
  std::vector<Region> regions;
  regions.reserve(plan_.masked.size());
  for (const Range& masked : plan_.masked) regions.push_back({{0, plane.rows}, masked});
  blank(plane, regions);
  for (Index beam = 0; beam < beams(); ++beam) {
    regions = inputs[beam].missing;
    regions.push_back({{std::ssize(inputs[beam].spectra), plan_.span}, plan_.band()});
    blank({plane.row(beam * plan_.span), plan_.span, plane.width}, regions);
  }
}

std::vector<SpanUse> PulseEngine::clean(std::span<const SpanInput> inputs) {
  unpack(inputs);
  Cleaning& cleaning = work_.cleaning;
  received_ = stored() + std::ssize(inputs.front().spectra);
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
