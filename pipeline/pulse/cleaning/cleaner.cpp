#include "pipeline/pulse/cleaning/cleaner.hpp"

namespace beamsift {
namespace {

// The runs of consecutive indices below `count` for which the test holds.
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

// Adds to `findings` what cleaning left of one beam's chunk: the counts of samples, and the holes, which are
// stretches with no data other than masks and known gaps.
void report_beam(const PulsePlan& plan, const ChunkInput& input, std::span<const int> tallies,
                 std::span<const ChannelUse> uses, CommonMode mode, Findings& findings) {
  const Range spectra{0, std::ssize(input.spectra)};
  const Index used = std::ranges::count(uses, ChannelUse::used);
  const Index flagged = std::ranges::count(uses, ChannelUse::flagged);
  SampleCounts use;
  for (const int tally : tallies.first(spectra.end)) {
    use.valid += std::max(tally, 0);
    use.flagged += tally == kImpulseTally ? used + flagged : (tally > 0 ? flagged : 0);
  }
  use.zero_dm = mode.subtract * use.valid;
  findings.samples += use;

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
    findings.holes.push_back({input.beam, {run.shifted(input.first), plan.band()}});
  if (use.valid == 0) return;
  for (const Range& run : runs_where(plan.header.channels, [&](Index i) {
         return uses[i] == ChannelUse::empty && of_channels[i] < spectra.end;
       }))
    findings.holes.push_back({input.beam, {spectra.shifted(input.first), run}});
}

}  // namespace

Stack CleanChunk::shape(const PulsePlan& plan, std::int16_t* samples) {
  const Index width = plan.chunk_samples();
  return {samples, true, Stack::spacing(width), 1, width, round_up(kPatchSamples, plan.chunk)};
}

ChunkSamples CleanChunk::of_beams(const PulsePlan& plan, Range beams) const {
  const Index beam_samples = shape(plan).beam_samples;
  return {samples + beams.begin * beam_samples, beam_samples, static_cast<int>(beams.size()),
          static_cast<int>(plan.header.channels), plan.chunk};
}

PulseCleaner::Workspace::Workspace(const PulsePlan& plan, Arena& arena) : cleaning{} {
  const Index start = arena.bytes();
  for (ChannelState*& all : states) all = arena.take<ChannelState>(plan.beams * plan.header.channels);
  modes = arena.take<CommonMode>(plan.beams);
  state_words = (arena.bytes() - start) / 8;

  group_beams = plan.group_of(plan.beams, plan.chunk_samples() * Index{sizeof(float)});
  const Index channels = group_beams * plan.header.channels;
  const Index times = group_beams * plan.chunk;
  cleaning.cleaned.channels = static_cast<int>(plan.header.channels);
  cleaning.live = arena.take<int>(group_beams * kEighths);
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
        plan.dispersion.delay_of(kImpulseDm) * plan.dispersion.mean_share(cleaning.quarter(quarter)));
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
  queue_.clear(reinterpret_cast<std::uint64_t*>(work.states[0]), work.state_words);
}

void PulseCleaner::unpack(std::span<const ChunkInput> inputs) {
  const Plane plane = work_.cleaning.plane;
  std::vector<const std::byte*> spectra;
  spectra.reserve(plane.rows);
  for (const ChunkInput& input : inputs) {
    spectra.insert(spectra.end(), input.spectra.begin(), input.spectra.end());
    spectra.resize(round_up(std::ssize(spectra), plan_.chunk), input.spectra.front());
  }
  queue_.write(work_.spectra, spectra);
  const Header& header = plan_.header;
  queue_.unpack({work_.spectra, header.sample_type, header.descending(), 0, plane.width, plane,
                 header.saturated_value()});

  // A blank's cost grows with the rows of its plane, so each beam's are kept to its own.
  const auto blank = [&](Plane target, const std::vector<Region>& regions) {
    std::vector<Blank> blanks;
    for (const auto& [rows, channels] : regions) {
      if (rows.empty()) continue;
      blanks.push_back({static_cast<int>(channels.begin), static_cast<int>(channels.end),
                        static_cast<int>(rows.begin), static_cast<int>(rows.end), 0});
    }
    in_batches(queue_, blanks, work_.blanks, Workspace::kBlankBatch,
               [&](Index count) { queue_.blank(target, work_.blanks, count); });
  };
  std::vector<Region> regions;
  regions.reserve(plan_.masked.size());
  for (const Range& masked : plan_.masked) regions.push_back({{0, plane.rows}, masked});
  blank(plane, regions);
  for (Index beam = 0; beam < std::ssize(inputs); ++beam) {
    regions = inputs[beam].missing;
    regions.push_back({{std::ssize(inputs[beam].spectra), plan_.chunk}, plan_.band()});
    blank({plane.row(beam * plan_.chunk), plan_.chunk, plane.width}, regions);
  }
}

void PulseCleaner::clean_group(Range beams, std::span<const ChunkInput> inputs, CleanChunk& chunk,
                               Findings& findings) {
  const Index channels = plan_.header.channels;
  Cleaning& cleaning = work_.cleaning;
  cleaning.plane.rows = static_cast<int>(beams.size() * plan_.chunk);
  cleaning.cleaned = chunk.of_beams(plan_, beams);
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
  kernels_->store_chunk(cleaning);

  std::ranges::copy(queue_.read(cleaning.live, beams.size() * kEighths),
                    chunk.live.begin() + beams.begin * kEighths);
  const std::vector<int> tallies = queue_.read(cleaning.tallies, cleaning.plane.rows);
  const std::vector<ChannelUse> uses = queue_.read(cleaning.uses, cleaning.channel_count());
  for (Index beam = 0; beam < beams.size(); ++beam) {
    report_beam(plan_, inputs[beam], std::span(tallies).subspan(beam * plan_.chunk, plan_.chunk),
                std::span(uses).subspan(beam * channels, channels), modes[beam], findings);
  }
}

void PulseCleaner::clean(std::span<const ChunkInput> inputs, CleanChunk& chunk, Findings& findings) {
  std::swap(work_.states[0], work_.states[1]);
  chunk.spectra = std::ssize(inputs.front().spectra);
  chunk.live.assign(plan_.field.searched() * kEighths, 0);
  for (Index first = 0; first < plan_.beams; first += work_.group_beams) {
    const Range beams = Range{first, first + work_.group_beams}.within({0, plan_.beams});
    clean_group(beams, inputs.subspan(first, beams.size()), chunk, findings);
  }
  for (const Index beam : plan_.field.references) {
    for (int eighth = 0; eighth < kEighths; ++eighth) {
      int& in_mean = chunk.live[plan_.field.mean() * kEighths + eighth];
      in_mean = std::max(in_mean, chunk.live[beam * kEighths + eighth]);
    }
  }
}

}  // namespace beamsift
