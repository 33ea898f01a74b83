#include "pipeline/pulse/cleaning/cleaner.hpp"

#include <numeric>

#include "pipeline/pulse/cleaning/alarms.hpp"
#include "pipeline/pulse/cleaning/impulses.hpp"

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

// Adds to `findings` what cleaning left of one beam's chunk: the counts of samples, the restless channels
// and dropouts, and the holes, which are stretches with no data other than masks and known gaps.
void report_beam(const PulsePlan& plan, const ChunkInput& input, std::span<const int> tallies,
                 std::span<const ChannelUse> uses, CommonMode mode, Findings& findings) {
  const Range spectra{0, std::ssize(input.spectra)};
  const Index flagged = std::ranges::count(uses, ChannelUse::flagged);
  const Index with_data = std::ssize(uses) - std::ranges::count(uses, ChannelUse::empty);
  SampleCounts use;
  for (const int tally : tallies.first(spectra.end)) {
    use.valid += std::max(tally, 0);
    use.flagged += tally == kDropoutTally ? with_data : (tally > 0 ? flagged : 0);
  }
  use.zero_dm = mode == CommonMode::none ? 0 : use.valid;
  findings.samples += use;
  for (const Range& run :
       runs_where(plan.header.channels, [&](Index i) { return uses[i] == ChannelUse::flagged; }))
    findings.removed.push_back({input.beam, {spectra.shifted(input.first), run}, Excision::Cause::restless});
  for (const Range& run : runs_where(spectra.end, [&](Index i) { return tallies[i] == kDropoutTally; }))
    findings.removed.push_back(
        {input.beam, {run.shifted(input.first), plan.band()}, Excision::Cause::impulse});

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
  state_words = (arena.bytes() - start) / 8;

  group_beams = plan.group_of(plan.beams, plan.chunk_samples() * Index{sizeof(float)});
  const Index channels = group_beams * plan.header.channels;
  const Index times = group_beams * plan.chunk;
  cleaning.cleaned.channels = static_cast<int>(plan.header.channels);
  cleaning.live = arena.take<int>(group_beams * kEighths);
  spectra = arena.take<const std::byte*>(times);
  blanks = arena.take<Blank>(kBlankBatch);
  masks = arena.take<ImpulseMask>(kBlankBatch);
  cleaning.plane = {arena.take<float>(times * plan.header.channels), static_cast<int>(times),
                    cleaning.cleaned.channels};
  cleaning.saturated = plan.header.saturated_value();
  cleaning.enabled = plan.settings.clean;
  cleaning.slices = arena.take<Slice>(channels * kSlices);
  cleaning.scales = {arena.take<float>(channels), arena.take<float>(channels), arena.take<float>(channels)};
  cleaning.uses = arena.take<ChannelUse>(channels);
  cleaning.eighths = arena.take<EighthSums>(times);
  cleaning.levels = arena.take<BandLevel>(times);
  cleaning.excursions = arena.take<Excursion>(times);
  cleaning.treatments = arena.take<Treatment>(group_beams);
  cleaning.weights = arena.take<float>(times * kQuarters);
  cleaning.groups = arena.take<GroupSum>(times * kGroups);
  cleaning.alarms = arena.take<std::uint8_t>(group_beams * alarms_in(plan.chunk));
  cleaning.tallies = arena.take<int>(times);
}

PulseCleaner::PulseCleaner(const PulsePlan& plan, const Workspace& work,
                           std::unique_ptr<PulseKernels> kernels, int threads)
    : plan_(plan),
      kernels_(std::move(kernels)),
      work_(work),
      pool_(threads),
      judges_(plan.beams),
      recent_(plan.beams, Recurrence(plan)) {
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

float PulseCleaner::mean_slope(Index beam) {
  const Index channels = plan_.header.channels;
  const ChannelScales& scales = work_.cleaning.scales;
  const std::vector<float> slopes = queue_.read(scales.slope + beam * channels, channels);
  const std::vector<float> gains = queue_.read(scales.gain + beam * channels, channels);
  std::vector<float> rises;
  for (Index channel = 0; channel < channels; ++channel) {
    if (!std::isnan(gains[channel])) rises.push_back(slopes[channel] * gains[channel]);
  }
  return std::reduce(rises.begin(), rises.end()) / static_cast<float>(rises.size());
}

std::vector<Treatment> PulseCleaner::treat(Range beams, std::span<const ChannelUse> uses) {
  const Cleaning& cleaning = work_.cleaning;
  const Index channels = plan_.header.channels;
  std::vector<Treatment> treatments(beams.size());
  if (!cleaning.enabled) return treatments;
  const std::vector<Excursion> excursions = queue_.read(cleaning.excursions, cleaning.plane.rows);
  for (Index beam = 0; beam < beams.size(); ++beam) {
    std::vector<BandLevel> levels;
    const auto fetch = [&]() -> std::vector<BandLevel>& {
      if (levels.empty()) levels = queue_.read(cleaning.levels + beam * plan_.chunk, plan_.chunk);
      return levels;
    };
    const auto own_uses = uses.subspan(beam * channels, channels);
    const CommonMode mode = judges_[beams.begin + beam].judge(
        std::span(excursions).subspan(beam * plan_.chunk, plan_.chunk), fetch);
    treatments[beam] = {mode,
                        mode != CommonMode::none || std::ranges::count(own_uses, ChannelUse::swelling) > 0};
    if (mode == CommonMode::none) continue;
    // The baselines' own slope is put back into the levels, so that a chunk without them is flat.
    const float rise = mode == CommonMode::whole ? mean_slope(beam) : 0;
    for (int time = 0; time < plan_.chunk; ++time) levels[time].level += rise * static_cast<float>(time);
    queue_.write(cleaning.levels + beam * plan_.chunk, levels);
  }
  if (std::ranges::none_of(treatments, &Treatment::again)) return treatments;
  queue_.write(cleaning.treatments, treatments);
  kernels_->subtract_common_mode(cleaning);
  return treatments;
}

void PulseCleaner::remove_impulses(std::span<const ChunkInput> inputs, std::span<const Treatment> treatments,
                                   CleanChunk& chunk, Findings& findings) {
  const Cleaning& cleaning = work_.cleaning;
  const Index count = alarms_in(plan_.chunk);
  const Index group_sums = Index{plan_.chunk} * kGroups;
  const std::vector<std::uint8_t> alarms = queue_.read(cleaning.alarms, std::ssize(inputs) * count);
  const auto alarms_of = [&](Index beam) { return std::span(alarms).subspan(beam * count, count); };
  std::vector<int> alarmed;
  for (int beam = 0; beam < std::ssize(inputs); ++beam) {
    std::uint8_t any = 0;
    for (const std::uint8_t alarm : alarms_of(beam)) any |= alarm;
    if (any > 0) alarmed.push_back(beam);
  }

  std::mutex queue_mutex;
  const auto read = [&](const auto* source, Index size) {
    std::vector<std::remove_cvref_t<decltype(*source)>> values(size);
    const std::lock_guard lock(queue_mutex);
    queue_.download(values.data(), source, size * Index{sizeof(*source)});
    return values;
  };
  std::vector<std::vector<ChunkImpulse>> impulses(inputs.size());
  pool_.for_each(std::ssize(alarmed), 1, [&](Index i) {
    const int beam = alarmed[i];
    const auto fetch = [&](Range channels) {
      return read(cleaning.cleaned.row(beam, channels.begin), channels.size() * plan_.chunk);
    };
    impulses[beam] = find_impulses(
        plan_,
        {inputs[beam].first, alarms_of(beam), read(cleaning.groups + beam * group_sums, group_sums), fetch},
        recent_[inputs[beam].beam]);
  });

  std::vector<ImpulseMask> masks;
  for (const int beam : alarmed) {
    const ChunkInput& input = inputs[beam];
    for (const auto& [box, region, samples] : impulses[beam]) {
      const auto& [spectra, channels] = region;
      masks.push_back({beam, static_cast<int>(channels.begin), static_cast<int>(channels.size()),
                       static_cast<int>(spectra.begin), static_cast<int>(spectra.size())});
      findings.removed.push_back(
          {input.beam, {spectra.shifted(input.first), channels}, Excision::Cause::impulse});
      findings.samples += {.valid = -samples,
                           .flagged = samples,
                           .zero_dm = treatments[beam].mode == CommonMode::none ? 0 : -samples};
      chunk.impulses[input.beam].push_back({static_cast<double>(input.first + box.spectra.begin),
                                            static_cast<double>(box.spectra.size()), box.channels});
    }
  }
  in_batches(queue_, masks, work_.masks, Workspace::kBlankBatch,
             [&](Index batch) { kernels_->mask_impulses(cleaning.cleaned, work_.masks, batch); });
}

void PulseCleaner::clean_group(Range beams, std::span<const ChunkInput> inputs, CleanChunk& chunk,
                               Findings& findings) {
  const Index channels = plan_.header.channels;
  Cleaning& cleaning = work_.cleaning;
  cleaning.plane.rows = static_cast<int>(beams.size() * plan_.chunk);
  cleaning.cleaned = chunk.of_beams(plan_, beams);
  cleaning.earlier_states = work_.states[0] + beams.begin * channels;
  cleaning.states = work_.states[1] + beams.begin * channels;
  cleaning.again = false;
  unpack(inputs);
  kernels_->measure_channels(cleaning);
  std::vector<ChannelUse> uses = queue_.read(cleaning.uses, cleaning.channel_count());
  const std::vector<Treatment> treatments = treat(beams, uses);
  if (std::ranges::any_of(treatments, &Treatment::again)) {
    cleaning.again = true;
    kernels_->measure_channels(cleaning);
    uses = queue_.read(cleaning.uses, cleaning.channel_count());
  }
  kernels_->store_chunk(cleaning);
  if (cleaning.enabled) {
    kernels_->raise_alarms(cleaning);
    remove_impulses(inputs, treatments, chunk, findings);
  }

  std::ranges::copy(queue_.read(cleaning.live, beams.size() * kEighths),
                    chunk.live.begin() + beams.begin * kEighths);
  const std::vector<int> tallies = queue_.read(cleaning.tallies, cleaning.plane.rows);
  for (Index beam = 0; beam < beams.size(); ++beam) {
    report_beam(plan_, inputs[beam], std::span(tallies).subspan(beam * plan_.chunk, plan_.chunk),
                std::span(uses).subspan(beam * channels, channels), treatments[beam].mode, findings);
  }
}

void PulseCleaner::clean(std::span<const ChunkInput> inputs, CleanChunk& chunk, Findings& findings) {
  std::swap(work_.states[0], work_.states[1]);
  chunk.spectra = std::ssize(inputs.front().spectra);
  chunk.live.assign(plan_.field.searched() * kEighths, 0);
  chunk.impulses.assign(plan_.field.searched(), {});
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
