// The GPU's kernels for pipeline/pulse/series_sums.hpp.

#include <algorithm>
#include <utility>
#include <vector>

#include "gpu/pulse/kernels.hpp"
#include "gpu/pulse/section_sums.cuh"

namespace beamsift::gpu {
namespace {

// One section of one request, with the request's times and channels cut down to the section.
struct alignas(16) Section {
  SeriesRequest request;
  int offset;  // where its answer starts among the launch's samples
};

// A section of up to this many channels is narrow, and is summed by one warp. A wider one takes a block, so
// that a fit does not wait for one warp to load all its channels in turn.
constexpr int kNarrowChannels = kTalliedChannels;
// For the same reason, a block takes at most this many channels. The host adds up the answers of several.
constexpr int kMostChannels = kBlockWarps * kTalliedChannels;

// The sections of one launch. Both arrays are in the staging memory, so no copy comes before or after it.
struct SectionList {
  const Section* sections;  // the wide ones, and then the narrow
  int wide_count;
  int count;
  SeriesSample* samples;
};

// The first blocks take one wide section each. Every warp sums an equal share of its channels, and the first
// warp adds up their totals. The other blocks take one narrow section for each warp.
template <bool Compact>
__global__ void series_kernel(SeriesSums sums, SectionList list) {
  __shared__ Section sections[kBlockWarps];
  __shared__ SeriesSample partial[kBlockWarps][kSeriesSection];
  __shared__ HistoryTables tables;
  const auto block = static_cast<int>(blockIdx.x);
  const auto thread = static_cast<int>(threadIdx.x);
  const int warp = thread / kWarpThreads;
  const bool wide = block < list.wide_count;
  const int first = wide ? block : list.wide_count + (block - list.wide_count) * kBlockWarps;
  const int count = wide ? 1 : min(list.count - first, kBlockWarps);
  // Host memory is far away, so the block reads its sections once, in one load.
  if (thread < count * static_cast<int>(sizeof(Section) / sizeof(uint4)))
    reinterpret_cast<uint4*>(sections)[thread] =
        reinterpret_cast<const uint4*>(list.sections + first)[thread];
  if (!Compact) tables.fill(sums.history);
  __syncthreads();
  if (!wide && warp >= count) return;

  const Section& section = sections[wide ? 0 : warp];
  const SeriesRequest request = section.request;
  const int channels = request.end - request.begin;
  const int begin = request.begin + (wide ? channels * warp / kBlockWarps : 0);
  const int end = wide ? request.begin + channels * (warp + 1) / kBlockWarps : request.end;
  SeriesSample total = Compact ? sum_compact_channels(sums, request, begin, end)
                               : sum_channels(sums, tables, request, begin, end);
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
  SectionBatches(GpuQueue& queue, const SeriesSums& sums) : queue_(queue), sums_(sums) {
    targets_.reserve(sums.request_count);
    wide_.reserve(sums.request_count);
    narrow_.reserve(sums.request_count);
  }

  // The section's answer has been added to the host's samples at `target` once flush() has returned.
  void add(const SeriesRequest& request, SeriesSample* target) {
    if (bytes() + kMostSectionBytes > GpuQueue::kStagingBytes) flush();
    (request.end - request.begin > kNarrowChannels ? wide_ : narrow_).push_back({request, samples_});
    targets_.emplace_back(target, target + request.size());
    samples_ += request.size();
  }

  void flush() {
    if (samples_ == 0) return;
    auto* const sections = reinterpret_cast<Section*>(queue_.stage(bytes()));
    Section* const end =
        std::copy(narrow_.begin(), narrow_.end(), std::copy(wide_.begin(), wide_.end(), sections));
    const SectionList list{sections, static_cast<int>(wide_.size()), static_cast<int>(end - sections),
                           reinterpret_cast<SeriesSample*>(end)};
    std::fill_n(list.samples, samples_, kUnanswered);
    launch(queue_.target(),
           Blocks{list.wide_count + ceil_div(list.count - list.wide_count, kBlockWarps), kBlockThreads,
                  Pace::brief},
           sums_.compact.level_count > 0 ? series_kernel<true> : series_kernel<false>, sums_, list);
    // A fit is waiting, so the host watches the answers arrive.
    int answered = 0;
    queue_.wait_for([&] {
      while (answered < samples_ &&
             __atomic_load_n(&list.samples[answered].count, __ATOMIC_ACQUIRE) != kUnanswered.count)
        ++answered;
      return answered == samples_;
    });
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
  // The kernel writes each sample in one store, so its sum arrives with its count.
  static constexpr SeriesSample kUnanswered{0, -1};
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

// The beams that may have an erasure. If the erasures are fewer than the beams, each stands for its own.
__host__ __device__ Index beams_to_visit(const Erasures& erasures) {
  return std::min<Index>(erasures.count, erasures.history.beams);
}

// Each warp erases in one channel of one beam. Its lanes hold consecutive samples of a level.
__global__ void erase_kernel(Erasures erasures) {
  const Index visit = warp_index() / erasures.history.channels;
  if (visit >= beams_to_visit(erasures)) return;
  const bool by_erasure = erasures.count < erasures.history.beams;
  const Index beam = by_erasure ? erasures.erasures[visit].beam : visit;
  for (Index earlier = 0; by_erasure && earlier < visit; ++earlier) {
    if (erasures.erasures[earlier].beam == beam) return;
  }
  erasures.apply(beam, static_cast<int>(warp_index() % erasures.history.channels), lane_index(), kWarpThreads,
                 [] { __syncwarp(); });
}

}  // namespace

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
  launch(target_,
         spread(target_, beams_to_visit(erasures) * erasures.history.channels * kWarpThreads, Pace::brief),
         erase_kernel, erasures);
}

}  // namespace beamsift::gpu
