// The GPU's kernels for pipeline/pulse/series_sums.hpp and compact_history.hpp.

#include <algorithm>
#include <utility>
#include <vector>

#include "gpu/device/launch.cuh"
#include "gpu/pulse/kernels.hpp"

namespace beamsift::gpu {
namespace {

static_assert(kSeriesSection == kWarpThreads);

// One section of one request, with the request's times and channels cut down to the section.
struct alignas(16) Section {
  SeriesRequest request;
  int offset;  // where its answer starts among the launch's samples
};

// A section of up to this many channels is narrow, and is summed by one warp. A wider one takes a block, so
// that a fit does not wait for one warp to load all its channels in turn.
constexpr int kNarrowChannels = 128;
// For the same reason, a block takes at most this many channels. The host adds up the answers of several.
constexpr int kMostChannels = 1024;

// The sections of one launch. Both arrays are in the staging memory, so no copy comes before or after it.
struct SectionList {
  const Section* sections;  // the wide ones, and then the narrow
  int wide_count;
  int count;
  SeriesSample* samples;
};

// For each code, as an unsigned byte, its value above a count of 1 in the low kCountBits, or 0 if it is
// absent. So one addition takes both. A warp sums at most kNarrowChannels channels, which leaves room for
// either.
constexpr int kCountBits = 8;
using CodeTable = int[256];
static_assert(kNarrowChannels < 1 << kCountBits && kMostChannels <= kBlockWarps * kNarrowChannels &&
              kBlockThreads == 256);

// A warp's sum over some channels of a section, in which lane l gets sample l. The lanes first work out where
// the section starts in one channel each, and then load from each of those channels in turn. A short section
// leaves lanes free, so two channels are loaded side by side:
//
//     lane          0 ... 15    16 ... 31
//     first load    channel 0   channel 1
//     second load   channel 2   channel 3
__device__ SeriesSample sum_channels(const SeriesSums& sums, const CodeTable& table,
                                     const SeriesRequest& request, int begin, int end) {
  constexpr int kAtOnce = 16;
  constexpr int kLongestPitch = 1 << 25;  // so that the places in 32 rings fit an int
  const HistoryLevel level = sums.history.levels[request.level];
  const Range held = sums.history.held(request.level);
  const auto size = static_cast<int>(held.size());
  const auto oldest = static_cast<int>(held.begin % level.length);
  const int span_bits = request.length > kWarpThreads / 2 ? 5 : 4;
  const int abreast = kWarpThreads >> span_bits;
  const int column = lane_index() >> span_bits;
  // A lane past the end of the section repeats the last sample, and its total is not used.
  const int sample = min(lane_index() - (column << span_bits), request.length - 1);
  // The age of the section's first sample in a channel, counted from the oldest sample that is held, or
  // `size` if none is held.
  const auto age_in = [&](int channel) {
    const Index start =
        channel < end ? request.first + sums.channel_delay(request, channel) - held.begin : size;
    return start > -request.length && start < size ? static_cast<int>(start) : size;
  };
  const auto place_of = [&](int age) {
    return age < level.length - oldest ? oldest + age : age - (level.length - oldest);
  };
  int total = 0;
  int next_age = age_in(begin + lane_index());
  for (int first = begin; first < end; first += kWarpThreads) {
    const auto* rings =
        reinterpret_cast<const std::uint8_t*>(sums.history.ring(request.beam, request.level, first));
    const int age = next_age;
    next_age = age_in(first + kWarpThreads + lane_index());
    // In most channels the section is all held, and does not cross the end of the ring.
    const bool plain = age >= 0 && age <= size - request.length &&
                       place_of(age) <= level.length - request.length && level.pitch <= kLongestPitch;
    const int own_start = plain ? lane_index() * level.pitch + place_of(age) : 0;
    unsigned wanted = __ballot_sync(kWholeWarp, plain) >> column;
    const int count = min(end - first, kWarpThreads);
#pragma unroll 1
    for (int next = 0; next < count; next += kAtOnce * abreast) {
      // All the loads are started before the first is waited for. Those of the other channels read the first
      // ring, in vain.
      unsigned codes[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i)
        codes[i] =
            __ldg(rings + sample +
                  static_cast<unsigned>(__shfl_sync(kWholeWarp, own_start, next + i * abreast + column)));
      for (const unsigned code : codes) {
        total += table[code] * static_cast<int>(wanted & 1);
        wanted >>= abreast;
      }
    }
    for (unsigned rest = __ballot_sync(kWholeWarp, !plain && age < size); rest != 0; rest &= rest - 1) {
      const int from = __ffs(static_cast<int>(rest)) - 1;
      const int own = __shfl_sync(kWholeWarp, age, from) + sample;
      if (column == 0 && own >= 0 && own < size)
        total += table[rings[Index{from} * level.pitch + place_of(own)]];
    }
  }
  for (int mask = 1 << span_bits; mask < kWarpThreads; mask *= 2)
    total += __shfl_xor_sync(kWholeWarp, total, mask);
  return lane_index() < request.length ? SeriesSample{total >> kCountBits, total & ((1 << kCountBits) - 1)}
                                       : SeriesSample{0, 0};
}

// The same, from the compact history. In most channels the section is one run, whose samples each lie in one
// word. Those channels are loaded several at a time, and the rest one by one.
__device__ SeriesSample sum_compact_channels(const SeriesSums& sums, const SeriesRequest& request, int begin,
                                             int end) {
  constexpr int kAtOnce = 16;
  constexpr int kWordHalvings = 3;
  static_assert(1 << kWordHalvings == kWordSamples);
  const CompactHistory& compact = sums.compact;
  const auto run_of = [&](int channel, int sample) {
    return compact.run_at(request.beam, channel, request.level,
                          request.first + sums.channel_delay(request, channel) + sample);
  };
  // A lane past the end of the section repeats the last sample, and its total is not used.
  const int sample = min(lane_index(), request.length - 1);
  SeriesSample total{0, 0};
  const auto add = [&](std::int16_t value) {
    total = {total.sum + zero_if_absent(value), total.count + (value == kAbsent ? 0 : 1)};
  };
  for (int first = begin; first < end; first += kWarpThreads) {
    const CompactRun own =
        first + lane_index() < end ? run_of(first + lane_index(), 0) : CompactRun{-1, 0, kSeriesSection};
    const bool whole = own.count >= request.length;
    const bool quick = whole && own.place >= 0 && own.halvings <= kWordHalvings;
    const Index own_block = quick ? own.place / kBlockSamples : -1;
    const int own_start = quick ? static_cast<int>(own.place % kBlockSamples) << 2 | own.halvings : 0;
#pragma unroll 1
    for (int next = 0; next < kWarpThreads && first + next < end; next += kAtOnce) {
      std::uint32_t parts[kAtOnce];
      int steps[kAtOnce];
      int starts[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const Index block = __shfl_sync(kWholeWarp, own_block, next + i);
        starts[i] = __shfl_sync(kWholeWarp, own_start, next + i);
        const unsigned place = (starts[i] >> 2) + (sample << (starts[i] & 3));
        parts[i] = block >= 0 ? __ldg(compact.words + block * kBlockWords + place / kWordSamples) : 0;
        steps[i] = block >= 0 ? __ldg(compact.steps + block + place / kBlockSamples) : 0;
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const int place = (starts[i] >> 2) + (sample << (starts[i] & 3));
        add(unpack_sample(parts[i], place & (kWordSamples - 1), starts[i] & 3,
                          step_of(static_cast<StepCode>(steps[i]))));
      }
    }
    for (unsigned rest = __ballot_sync(kWholeWarp, !quick && (!whole || own.place >= 0)); rest != 0;
         rest &= rest - 1) {
      const CompactRun run = run_of(first + __ffs(static_cast<int>(rest)) - 1, sample);
      if (run.place >= 0) add(compact.sample(run.place, run.halvings));
    }
  }
  return lane_index() < request.length ? total : SeriesSample{0, 0};
}

// The first blocks take one wide section each. Every warp sums an equal share of its channels, and the first
// warp adds up their totals. The other blocks take one narrow section for each warp.
template <bool Compact>
__global__ void series_kernel(SeriesSums sums, SectionList list) {
  __shared__ Section sections[kBlockWarps];
  __shared__ SeriesSample partial[kBlockWarps][kSeriesSection];
  __shared__ CodeTable table;
  const auto block = static_cast<int>(blockIdx.x);
  const auto thread = static_cast<int>(threadIdx.x);
  const auto code = static_cast<Code>(thread);
  table[thread] = code == kAbsentCode ? 0 : value_of(code) * (1 << kCountBits) + 1;
  const int warp = thread / kWarpThreads;
  const bool wide = block < list.wide_count;
  const int first = wide ? block : list.wide_count + (block - list.wide_count) * kBlockWarps;
  const int count = wide ? 1 : (list.count - first < kBlockWarps ? list.count - first : kBlockWarps);
  // Host memory is far away, so the block reads its sections once, in one load.
  if (thread < count * static_cast<int>(sizeof(Section) / sizeof(uint4)))
    reinterpret_cast<uint4*>(sections)[thread] =
        reinterpret_cast<const uint4*>(list.sections + first)[thread];
  __syncthreads();
  if (!wide && warp >= count) return;

  const Section& section = sections[wide ? 0 : warp];
  const SeriesRequest request = section.request;
  const int channels = request.end - request.begin;
  const int begin = request.begin + (wide ? channels * warp / kBlockWarps : 0);
  const int end = wide ? request.begin + channels * (warp + 1) / kBlockWarps : request.end;
  SeriesSample total = Compact ? sum_compact_channels(sums, request, begin, end)
                               : sum_channels(sums, table, request, begin, end);
  if (wide) {
    partial[warp][lane_index()] = total;
    __syncthreads();
    if (warp > 0) return;
    for (int other = 1; other < kBlockWarps; ++other)
      total = {total.sum + partial[other][lane_index()].sum,
               total.count + partial[other][lane_index()].count};
  }
  if (request.totalled) total = {warp_sum(total.sum), warp_sum(total.count)};
  if (lane_index() < request.size()) list.samples[section.offset + lane_index()] = total;
}

// Gathers sections, and sums them in launches that fit the staging memory.
class SectionBatches {
 public:
  SectionBatches(GpuQueue& queue, const SeriesSums& sums) : queue_(queue), sums_(sums) {}

  // The section's answer has been added to the host's samples at `target` once flush() has returned.
  void add(const SeriesRequest& request, SeriesSample* target) {
    if (bytes() + kMostSectionBytes > GpuQueue::kStagingBytes) flush();
    (request.end - request.begin > kNarrowChannels ? wide_ : narrow_).push_back({request, samples_});
    targets_.emplace_back(target, target + request.size());
    samples_ += request.size();
  }

  void flush() {
    auto* const sections = reinterpret_cast<Section*>(queue_.stage(bytes()));
    Section* const end =
        std::copy(narrow_.begin(), narrow_.end(), std::copy(wide_.begin(), wide_.end(), sections));
    const SectionList list{sections, static_cast<int>(wide_.size()), static_cast<int>(end - sections),
                           reinterpret_cast<SeriesSample*>(end)};
    launch(queue_.target(),
           Blocks{list.wide_count + ceil_div(list.count - list.wide_count, kBlockWarps), kBlockThreads,
                  Pace::brief},
           sums_.compact.level_count > 0 ? series_kernel<true> : series_kernel<false>, sums_, list);
    queue_.wait();
    const SeriesSample* next = list.samples;
    for (const auto& [first, last] : targets_) {
      for (SeriesSample* target = first; target != last; ++target, ++next)
        *target = {target->sum + next->sum, target->count + next->count};
    }
    targets_.clear();
    wide_.clear();
    narrow_.clear();
    samples_ = 0;
  }

 private:
  static constexpr Index kMostSectionBytes = sizeof(Section) + kSeriesSection * sizeof(SeriesSample);

  Index bytes() const {
    return static_cast<Index>((wide_.size() + narrow_.size()) * sizeof(Section) +
                              samples_ * sizeof(SeriesSample));
  }

  GpuQueue& queue_;
  const SeriesSums& sums_;
  std::vector<std::pair<SeriesSample*, SeriesSample*>> targets_;  // in the order of the answers
  std::vector<Section> wide_;
  std::vector<Section> narrow_;
  int samples_ = 0;  // in the answers of those sections
};

// Each warp erases in one channel of one beam. Its lanes hold consecutive samples of a level.
__global__ void erase_kernel(Erasures erasures) {
  const Index beam = warp_index() / erasures.history.channels;
  if (beam >= erasures.history.beams) return;
  erasures.apply(beam, static_cast<int>(warp_index() % erasures.history.channels), lane_index(), kWarpThreads,
                 [] { __syncwarp(); });
}

// Each thread writes one block. Consecutive threads have the blocks of one channel's chunk.
__global__ void fill_compact_kernel(CompactFilling filling) {
  const int blocks = filling.compact.chunk_blocks(filling.level);
  const auto row = static_cast<int>(thread_index() >> (__ffs(blocks) - 1));
  const int beam = row / filling.source.channels;
  if (beam >= filling.source.beams) return;
  filling.fill<1>(beam, row % filling.source.channels, static_cast<int>(thread_index() & (blocks - 1)));
}

}  // namespace

void GpuPulseKernels::fill_compact(const CompactFilling& filling) {
  const Index rows = Index{filling.source.beams} * filling.source.channels;
  launch(target_, rows * filling.compact.chunk_blocks(filling.level), fill_compact_kernel, filling);
}

void GpuPulseKernels::sum_series(const SeriesSums& sums) {
  SectionBatches batches(static_cast<GpuQueue&>(queue), sums);
  for (Index i = 0; i < sums.request_count; ++i) {
    const SeriesRequest& request = sums.host_requests[i];
    SeriesRequest section = request;
    for (int done = 0; done < request.length; done += kSeriesSection) {
      section.first = request.first + done;
      section.length = std::min(request.length - done, kSeriesSection);
      for (section.begin = request.begin; section.begin < request.end; section.begin = section.end) {
        section.end = std::min(section.begin + kMostChannels, request.end);
        batches.add(section, sums.host_samples + sums.host_offsets[i] + done);
      }
    }
  }
  batches.flush();
}

void GpuPulseKernels::erase(const Erasures& erasures) {
  launch(target_, Index{erasures.history.beams} * erasures.history.channels * kWarpThreads, erase_kernel,
         erasures);
}

}  // namespace beamsift::gpu
