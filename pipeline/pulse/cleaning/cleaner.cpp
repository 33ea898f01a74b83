#include "pipeline/pulse/cleaning/cleaner.hpp"

#include "pipeline/device/batches.hpp"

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

Stack CleanSpan::shape(const PulsePlan& plan, std::int16_t* samples) {
  const Index width = plan.header.channels * plan.span;
  return {samples, true, Stack::spacing(width), 1, width, round_up(kPatchSamples, plan.span)};
}

SpanSamples CleanSpan::part(const PulsePlan& plan, Range beams) const {
  const Index beam_samples = shape(plan).beam_samples;
  return {samples + beams.begin * beam_samples, beam_samples, static_cast<int>(beams.size()),
          static_cast<int>(plan.header.channels), plan.span};
}

PulseCleaner::Workspace::Workspace(const PulsePlan& plan, Arena& arena) : cleaning{} {
  const Index start = arena.bytes();
  carried = arena.take<std::uint64_t>(0);
  for (ChannelState*& all : states) all = arena.take<ChannelState>(plan.beams * plan.header.channels);
  modes = arena.take<CommonMode>(plan.beams);
  carried_words = (arena.bytes() - start) / 8;

  group_beams = plan.group_of(plan.beams, plan.span * plan.header.channels * Index{sizeof(float)});
  const Index channels = group_beams * plan.header.channels;
  const Index times = group_beams * plan.span;
  cleaning.cleaned.channels = static_cast<int>(plan.header.channels);
  cleaning.live = arena.take<int>(group_beams * kParts);
  spectra = arena.take<const std::byte*>(times);
  blanks = arena.take<Blank>(kBlankBatch);
  cleaning.plane = {arena.take<float>(times * plan.header.channels), static_cast<int>(times),
                    cleaning.cleaned.channels};
  cleaning.saturated = plan.header.saturated_value();
  cleaning.enabled = plan.settings.clean;
  // Half of the lowest DM that must never be removed: a short window sees less than the true lag.
  constexpr double kImpulseDm = 2.5;
  for (int quarter = 0; quarter < kQuarters; ++quarter) {
    cleaning.impulse_delays[quarter] = static_cast<float>(
        plan.dispersion.sweep_of(kImpulseDm) * plan.dispersion.mean_share(cleaning.quarter(quarter)));
  }
  cleaning.slices = arena.take<Slice>(channels * kSlices);
  cleaning.scales = {arena.take<float>(channels), arena.take<float>(channels), arena.take<float>(channels)};
  cleaning.uses = arena.take<ChannelUse>(channels);
  cleaning.quarters = arena.take<QuarterSums>(times);
  cleaning.means = arena.take<float>(times);
  cleaning.weights = arena.take<float>(times * kQuarters);
  cleaning.impulses = arena.take<std::uint8_t>(times);
  cleaning.tallies = arena.take<int>(times);
}

PulseCleaner::PulseCleaner(const PulsePlan& plan, const Workspace& work,
                           std::unique_ptr<PulseKernels> kernels)
    : plan_(plan), kernels_(std::move(kernels)), work_(work) {
  queue_.clear(work.carried, work.carried_words);
}

void PulseCleaner::unpack(std::span<const SpanInput> inputs) {
  const Plane plane = work_.cleaning.plane;
  std::vector<const std::byte*> spectra;
  spectra.reserve(plane.rows);
  for (const SpanInput& input : inputs) {
    spectra.insert(spectra.end(), input.spectra.begin(), input.spectra.end());
    spectra.resize(round_up(std::ssize(spectra), plan_.span), input.spectra.front());
  }
  queue_.write(work_.spectra, spectra);
  const Header& header = plan_.header;
  queue_.unpack({work_.spectra, header.sample_type, header.descending(), 0, plane.width, plane,
                 header.saturated_value()});

  // A blank's cost grows with the rows of its plane, so each beam's are kept to its own.
  const auto blank = [&](Plane part, const std::vector<Region>& regions) {
    std::vector<Blank> blanks;
    for (const auto& [rows, channels] : regions) {
      if (rows.empty()) continue;
      blanks.push_back({static_cast<int>(channels.begin), static_cast<int>(channels.end),
                        static_cast<int>(rows.begin), static_cast<int>(rows.end), 0});
    }
    in_batches<Blank>(queue_, blanks, work_.blanks, Workspace::kBlankBatch,
                      [&](Index count) { queue_.blank(part, work_.blanks, count); });
  };
  std::vector<Region> regions;
  regions.reserve(plan_.masked.size());
  for (const Range& masked : plan_.masked) regions.push_back({{0, plane.rows}, masked});
  blank(plane, regions);
  for (Index beam = 0; beam < std::ssize(inputs); ++beam) {
    regions = inputs[beam].missing;
    regions.push_back({{std::ssize(inputs[beam].spectra), plan_.span}, plan_.band()});
    blank({plane.row(beam * plan_.span), plan_.span, plane.width}, regions);
  }
}

void PulseCleaner::clean_group(Range beams, std::span<const SpanInput> inputs, CleanSpan& span,
                               std::vector<SpanUse>& result) {
  const Index channels = plan_.header.channels;
  Cleaning& cleaning = work_.cleaning;
  cleaning.plane.rows = static_cast<int>(beams.size() * plan_.span);
  cleaning.cleaned = span.part(plan_, beams);
  cleaning.earlier_states = work_.states[0] + beams.begin * channels;
  cleaning.states = work_.states[1] + beams.begin * channels;
  cleaning.modes = work_.modes + beams.begin;
  cleaning.again = false;
  unpack(inputs);
  kernels_->measure_channels(cleaning);
  kernels_->remove_common_mode(cleaning);
  const std::vector<CommonMode> modes = queue_.read(cleaning.modes, beams.size());
  cleaning.again = true;
  if (std::ranges::count(modes, 1, &CommonMode::subtract) > 0) kernels_->measure_channels(cleaning);
  kernels_->store_span(cleaning);

  std::ranges::copy(queue_.read(cleaning.live, beams.size() * kParts),
                    span.live.begin() + beams.begin * kParts);
  const std::vector<int> tallies = queue_.read(cleaning.tallies, cleaning.plane.rows);
  const std::vector<ChannelUse> uses = queue_.read(cleaning.uses, cleaning.channel_count());
  for (Index beam = 0; beam < beams.size(); ++beam) {
    result.push_back(describe_use(plan_, inputs[beam],
                                  std::span(tallies).subspan(beam * plan_.span, plan_.span),
                                  std::span(uses).subspan(beam * channels, channels)));
    result.back().zero_dm = modes[beam].subtract * result.back().valid;
  }
}

std::vector<SpanUse> PulseCleaner::clean(std::span<const SpanInput> inputs, CleanSpan& span) {
  std::swap(work_.states[0], work_.states[1]);
  span.spectra = std::ssize(inputs.front().spectra);
  span.live.assign(plan_.field.searched() * kParts, 0);
  std::vector<SpanUse> result;
  for (Index first = 0; first < plan_.beams; first += work_.group_beams) {
    const Range beams = Range{first, first + work_.group_beams}.within({0, plan_.beams});
    clean_group(beams, inputs.subspan(first, beams.size()), span, result);
  }
  for (const Index beam : plan_.field.references) {
    for (int part = 0; part < kParts; ++part) {
      int& in_mean = span.live[plan_.field.mean() * kParts + part];
      in_mean = std::max(in_mean, span.live[beam * kParts + part]);
    }
  }
  return result;
}

}  // namespace beamsift
