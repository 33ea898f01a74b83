// The GPU's kernels that find and remove impulses: pipeline/pulse/cleaning/suspects.hpp.

#include "gpu/pulse/alarm_sums.cuh"
#include "gpu/pulse/block_team.cuh"
#include "gpu/pulse/kernels.hpp"
#include "pipeline/pulse/cleaning/finder.hpp"
#include "pipeline/pulse/cleaning/lone_spikes.hpp"

namespace beamsift::gpu {
namespace {

// Each warp judges kJudgedByWarp spectra of one beam. Few have a spike, so its lanes first share those out.
constexpr int kJudgedByWarp = 256;

__global__ void lone_spike_kernel(ImpulseSearch search) {
  __shared__ int times[kJudgedByWarp];
  const int chunk = search.cleaned.chunk;
  const int beam = static_cast<int>(blockIdx.x) / (chunk / kJudgedByWarp);
  const int first = static_cast<int>(blockIdx.x) % (chunk / kJudgedByWarp) * kJudgedByWarp;
  int count = 0;
#pragma unroll
  for (int time = first + lane_index(), i = 0; i < kJudgedByWarp / kWarpThreads; ++i, time += kWarpThreads) {
    const bool spiked = search.alarms.of_beam(beam).spikes[time] != 0;
    const unsigned lanes = __ballot_sync(kWholeWarp, spiked);
    if (spiked) times[count + __popc(lanes % (1U << lane_index()))] = time;
    count += __popc(lanes);
  }
  __syncwarp();
  for (int i = lane_index(); i < count; i += kWarpThreads) {
    LoneSpikeJudge(search, beam, times[i]).run([&](const ImpulseSuspect& suspect) {
      search.suspects[atomicAdd(search.suspect_count, 1)] = suspect;
    });
  }
}

// The threads take the suspects in turn.
__global__ void take_spikes_kernel(ImpulseSearch search) {
  for (Index i = thread_index(); i < *search.suspect_count; i += Index{gridDim.x} * blockDim.x)
    take_lone_spike(search, search.suspects[i],
                    [](std::uint32_t& word, std::uint32_t bits) { atomicOr(&word, bits); });
}

// The team that finder.hpp asks for. Its loops are short, and its code barely fits the cache of instructions.
struct FinderTeam : BlockTeam<1> {
  using BlockTeam::BlockTeam;

  // The alarms are dealt to the warps in turn. A warp looks at 32 of its own at a time, and then measures
  // those that are pending.
  __device__ void recheck(const Alarms& alarms, AlarmRuns runs, IntRange which) const {
    const auto warps = static_cast<int>(blockDim.x) / kWarpThreads;
    std::uint8_t* values = alarms.values + runs.first;
    for (int first = which.begin + uniform_warp(); first < which.end; first += warps * kWarpThreads) {
      const int own = first + lane_index() * warps;
      for (unsigned rest = __ballot_sync(kWholeWarp, own < which.end && is_pending(values[own])); rest != 0;
           rest &= rest - 1) {
        const int run = first + (__ffs(static_cast<int>(rest)) - 1) * warps;
        if (alarm_of_groups(lane_group_sum<true>(alarms, runs.spectra(run))) == 0 && run == own)
          values[run] |= kAnswered;
      }
    }
    sync();
  }
};

// Each block works in one window of one beam.
__global__ void __launch_bounds__(kBlockThreads, 2) suspect_kernel(ImpulseSearch search, int windows) {
  __shared__ TeamScratch scratch;
  __shared__ FinderTeam::Mail mail;
  FinderTeam team(mail);
  const auto block = static_cast<int>(blockIdx.x);
  SuspectFinder<FinderTeam>(search, block / windows, block % windows, team, scratch).run();
}

// Each block masks one box. Its threads take the box's samples in turn, by channel and then by time.
__global__ void mask_kernel(ChunkSamples cleaned, const SampleBox* boxes) {
  const SampleBox box = boxes[blockIdx.x];
  for (Index i = threadIdx.x; i < Index{box.channels} * box.spectra; i += blockDim.x)
    cleaned.row(box.beam, box.first_channel + i / box.spectra)[box.first_spectrum + i % box.spectra] =
        kAbsent;
}

}  // namespace

void GpuPulseKernels::find_lone_spikes(const ImpulseSearch& search) {
  const Blocks warps{Index{search.cleaned.beams} * search.cleaned.chunk / kJudgedByWarp, kWarpThreads};
  launch(target_, warps, lone_spike_kernel, search);
  launch(target_, warps, take_spikes_kernel, search);
}

void GpuPulseKernels::find_suspects(const ImpulseSearch& search) {
  // Large teams finish a window sooner, and small ones leave fewer threads idle. So the teams are as large as
  // lets all of them run at once, at two full blocks to a multiprocessor.
  const Index blocks = Index{search.cleaned.beams} * search.windows();
  int threads = kBlockThreads;
  while (threads > kWarpThreads && blocks * threads > Index{2} * kBlockThreads * target_.multiprocessors)
    threads /= 2;
  launch(target_, Blocks{blocks, threads}, suspect_kernel, search, search.windows());
}

void GpuPulseKernels::mask_impulses(const ChunkSamples& cleaned, const SampleBox* boxes, Index count) {
  // Most boxes are spikes, of a few thousandths of the band.
  const int threads = std::clamp(cleaned.channels / 1024 * kWarpThreads, 2 * kWarpThreads, kBlockThreads);
  launch(target_, Blocks{count, threads}, mask_kernel, cleaned, boxes);
}

}  // namespace beamsift::gpu
