#include "pipeline/pulse/cleaning/cleaner.hpp"

#include "pipeline/pulse/cleaning/impulses.hpp"
#include "pipeline/pulse/cleaning/report.hpp"

namespace beamsift {
namespace {

// Brings `live` up to date with a beam's chunk, and counts it in each eighth of the band.
void count_live(std::span<const ChannelUse> uses, std::uint8_t* live, int* counts) {
  for (Index eighth = 0; eighth < kEighths; ++eighth) {
    const Range channels =
        channels_of_groups(std::ssize(uses), Range{eighth, eighth + 1}.scaled(kEighthGroups));
    int count = 0;
    for (Index i = channels.begin; i < channels.end; ++i) {
      const std::uint8_t before = live[i];
      const std::uint8_t now = uses[i] == ChannelUse::flagged ? 0 : 1;
      live[i] = uses[i] == ChannelUse::empty ? before : now;
      count += live[i];
    }
    counts[eighth] = count;
  }
}

void start_search(PulseKernels& kernels, ImpulseSearch search) {
  kernels.queue.clear(reinterpret_cast<std::uint64_t*>(search.suspect_count), 1);
  kernels.find_lone_spikes(search);
  for (search.number = 0; search.number < std::ssize(kImpulseRounds); ++search.number) {
    search.round = kImpulseRounds[search.number];
    kernels.renew_alarms(search.alarms);
    kernels.find_suspects(search);
  }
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

PulseCleaner::Workspace::Workspace(const PulsePlan& plan, Arena& arena, Index scratches) {
  const Header& header = plan.header;
  const Index start = arena.bytes();
  for (ChannelState*& all : states) all = arena.take<ChannelState>(plan.beams * header.channels);
  high_chunks = arena.take<unsigned>(plan.beams);
  state_words = (arena.bytes() - start) / 8;
  masked = arena.take<std::uint8_t>(header.channels);
  turns = arena.take<Phasor>(plan.chunk / 2);
  share_totals = arena.take<double>(header.channels + 1);
  boxes = arena.take<SampleBox>(kBoxBatch);
  impulse_boxes = arena.take<SampleBox>(kBoxBatch);

  Arena one_beam;
  take_scratch(plan, 1, one_beam);
  // There is one scratch on the CPU, on a GPU that is short of memory, and for data of one block. None of
  // those is worth large groups.
  constexpr Index kLeanParts = 4;
  group_beams = plan.group_of(plan.beams, one_beam.bytes() * (scratches > 1 ? 1 : kLeanParts));
  while (std::ssize(scratch) < scratches) scratch.push_back(take_scratch(plan, group_beams, arena));
}

// Full scratches are large, and their searches for impulses fill a GPU, so two of those are enough.
Index PulseCleaner::Workspace::scratches_for(const PulsePlan& plan, Index slots) {
  Arena counting;
  return slots == 1 ? 1 : (Workspace(plan, counting, 2).group_beams < plan.beams ? 2 : 3);
}

PulseCleaner::Scratch PulseCleaner::Workspace::take_scratch(const PulsePlan& plan, Index beams,
                                                            Arena& arena) const {
  const Header& header = plan.header;
  Scratch all{};
  auto& [spectra, cleaning, room, search] = all;
  cleaning.rows.bytes = sample_bytes(header.sample_type) == 1;
  cleaning.rows.chunk = plan.chunk;
  cleaning.rows.saturated = header.saturated_value();
  if (header.sample_type == SampleType::int8) cleaning.rows.saturated += row_sample(std::int8_t{0});
  cleaning.enabled = plan.settings.clean;
  cleaning.spike_test = plan.spike_test;
  search.alarms.chunk = plan.chunk;
  search.sure_delay = sure_impulse_delay(plan);
  search.takes_cut = shows_widespread(plan.field);
  search.share_totals = share_totals;

  const Index channels = beams * plan.header.channels;
  const Index times = beams * plan.chunk;
  ChannelRows& rows = cleaning.rows;
  spectra = arena.take<SpectrumRun>(beams);
  rows.samples = arena.take<std::byte>(channels * rows.pitch() * (rows.bytes ? 1 : Index{sizeof(float)}));
  rows.missing = arena.take<std::uint32_t>(channels * rows.words());
  cleaning.slices = arena.take<Slice>(channels * kSlices);
  cleaning.ramps = arena.take<SliceRamp>(channels * kSlices);
  cleaning.eighths = arena.take<EighthSum>(times * kEighths);
  cleaning.treatments = arena.take<Treatment>(beams);
  cleaning.modes = arena.take<float>(times);
  cleaning.weights = arena.take<float>(times * kQuarters);
  cleaning.groups = search.alarms.groups = arena.take<GroupSum>(times * kGroups);
  cleaning.spikes = search.alarms.spikes = arena.take<std::uint32_t>(times);
  search.alarms.left = arena.take<std::uint32_t>(times);
  search.alarms.values = arena.take<std::uint8_t>(beams * alarms_in(plan.chunk));
  search.wide_sums = arena.take<GroupSum>(times);
  search.wide_totals = arena.take<GroupSum>(
      beams * ImpulseSearch::wide_totals_in(static_cast<int>(plan.header.channels), plan.chunk));

  cleaning.scales = arena.take<ChannelScale>(channels);
  cleaning.levels = arena.take<BandLevel>(times);
  room = {.turns = turns,
          .samples = arena.take<float>(times),
          .phasors = arena.take<Phasor>(times),
          .offsets = arena.take<float>(times / 2)};

  // The host fetches the next three arrays in one copy, and relies on their order.
  cleaning.uses = arena.take<ChannelUse>(channels);
  cleaning.tallies = arena.take<int>(times);
  search.alarms.raised = arena.take<int>(beams);
  search.suspect_count = arena.take<int>(1);
  search.suspects = arena.take<ImpulseSuspect>(beams * ImpulseSearch::most_suspects(plan.chunk));
  search.rows = rows;
  return all;
}

PulseCleaner::PulseCleaner(const PulsePlan& plan, Workspace work, std::unique_ptr<PulseKernels> kernels,
                           std::vector<std::unique_ptr<PulseKernels>> seekers)
    : plan_(plan),
      kernels_(std::move(kernels)),
      seekers_(std::move(seekers)),
      work_(std::move(work)),
      free_scratch_(std::ssize(work_.scratch)) {
  std::vector<std::uint8_t> masked(plan.header.channels);
  for (const Range& range : plan.masked) std::fill_n(masked.begin() + range.begin, range.size(), 1);
  queue_.write(work_.masked, masked);
  queue_.write(work_.share_totals, plan.dispersion.share_totals());
  queue_.write(work_.turns, turns_of(plan.chunk));
  restart();
}

void PulseCleaner::restart() {
  live_.assign(plan_.beams * plan_.header.channels, 0);
  queue_.clear(reinterpret_cast<std::uint64_t*>(std::min(work_.states[0], work_.states[1])),
               work_.state_words);
}

void PulseCleaner::gather(const Scratch& scratch, std::span<const ChunkInput> inputs) {
  std::vector<SpectrumRun> spectra;
  std::vector<SampleBox> gaps;
  for (int beam = 0; beam < std::ssize(inputs); ++beam) {
    const ChunkInput& input = inputs[beam];
    spectra.push_back(input.spectra);
    const auto add_gap = [&](Region region) {
      const Region own{region.spectra.within({0, plan_.chunk}), region.channels.within(plan_.band())};
      if (!own.spectra.empty() && !own.channels.empty()) gaps.push_back(SampleBox::of(beam, own));
    };
    std::ranges::for_each(input.missing, add_gap);
    add_gap({{input.spectra.count, plan_.chunk}, plan_.band()});
  }
  queue_.write(scratch.spectra, spectra);
  const Header& header = plan_.header;
  kernels_->gather_rows(scratch.cleaning,
                        {scratch.spectra, header.sample_type, header.descending(), work_.masked});
  in_batches(queue_, gaps, work_.boxes, Workspace::kBoxBatch,
             [&](Index count) { kernels_->mark_missing(scratch.cleaning, work_.boxes, count); });
}

std::vector<Treatment> PulseCleaner::treat(Scratch& scratch, Range beams) {
  Cleaning& cleaning = scratch.cleaning;
  if (!cleaning.enabled) return std::vector<Treatment>(beams.size());
  scratch.room.high_chunks = work_.high_chunks + beams.begin;
  kernels_->judge_common_modes(cleaning, scratch.room);
  std::vector<Treatment> treatments = queue_.read(cleaning.treatments, beams.size());
  cleaning.again = std::ranges::any_of(treatments, &Treatment::again);
  cleaning.any_mode = std::ranges::count(treatments, CommonMode::none, &Treatment::mode) < beams.size();
  return treatments;
}

bool PulseCleaner::clean_group(Scratch& scratch, Range beams, std::span<const ChunkInput> inputs,
                               CleanChunk& chunk, Findings& findings) {
  const Index channels = plan_.header.channels;
  Cleaning& cleaning = scratch.cleaning;
  ImpulseSearch& search = scratch.search;
  Alarms& alarms = search.alarms;
  search.cleaned = cleaning.cleaned = chunk.of_beams(plan_, beams);
  cleaning.earlier_states = work_.states[0] + beams.begin * channels;
  cleaning.states = work_.states[1] + beams.begin * channels;
  cleaning.again = cleaning.any_mode = false;
  alarms.beams = cleaning.cleaned.beams;
  gather(scratch, inputs);
  kernels_->measure_channels(cleaning);
  const std::vector<Treatment> treatments = treat(scratch, beams);
  if (cleaning.again) kernels_->measure_channels(cleaning);
  kernels_->store_chunk(cleaning);
  if (cleaning.enabled) kernels_->raise_alarms(alarms);
  const auto offset_of = [&](const void* array) {
    return static_cast<const std::byte*>(array) - reinterpret_cast<const std::byte*>(cleaning.uses);
  };
  fetched_.resize(offset_of(alarms.raised + beams.size()));
  queue_.download(fetched_.data(), cleaning.uses, std::ssize(fetched_));
  const auto copy_of = [&]<class T>(const T* array, Index count) {
    return std::span(reinterpret_cast<const T*>(&fetched_[offset_of(array)]), count);
  };

  for (Index beam = 0; beam < beams.size(); ++beam) {
    const auto uses = copy_of(cleaning.uses + beam * channels, channels);
    count_live(uses, &live_[(beams.begin + beam) * channels], &chunk.live[(beams.begin + beam) * kEighths]);
    report_beam(plan_, inputs[beam], copy_of(cleaning.tallies + beam * plan_.chunk, plan_.chunk), uses,
                treatments[beam].mode, findings);
    chunk.subtracted[beams.begin + beam] = treatments[beam].mode;
  }
  return cleaning.enabled && std::ranges::count(copy_of(alarms.raised, alarms.beams), 1) > 0;
}

void PulseCleaner::clean(std::span<const ChunkInput> inputs, CleanChunk& chunk, Findings& findings,
                         const std::function<void(AlarmedGroup)>& alarmed) {
  std::swap(work_.states[0], work_.states[1]);
  chunk.first = inputs.front().first;
  chunk.spectra = inputs.front().spectra.count;
  chunk.live.assign(plan_.field.searched() * kEighths, 0);
  chunk.subtracted.resize(plan_.beams);
  for (Index first = 0; first < plan_.beams; first += work_.group_beams) {
    const Range beams = Range{first, first + work_.group_beams}.within({0, plan_.beams});
    const Slots::Lease lease = free_scratch_.take();
    if (!clean_group(work_.scratch[*lease], beams, inputs.subspan(first, beams.size()), chunk, findings))
      continue;
    const ImpulseSearch& search = work_.scratch[*lease].search;
    start_search(*seekers_[*lease], search);
    alarmed({search, seekers_[*lease]->queue, first, lease});
  }
  for (const Index beam : plan_.field.references) {
    for (int eighth = 0; eighth < kEighths; ++eighth) {
      int& in_mean = chunk.live[plan_.field.mean() * kEighths + eighth];
      in_mean = std::max(in_mean, chunk.live[beam * kEighths + eighth]);
    }
  }
}

}  // namespace beamsift
