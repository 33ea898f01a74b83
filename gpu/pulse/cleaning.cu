// The GPU's kernels that measure the channels, for pipeline/pulse/cleaning/.

#include "gpu/pulse/kernels.hpp"
#include "gpu/pulse/slice_lanes.cuh"
#include "pipeline/pulse/cleaning/spectra.hpp"
#include "pipeline/pulse/cleaning/swells.hpp"

namespace beamsift::gpu {
namespace {

// The first measurement of the slices. It sums them as if no sample were missing or were padding, and starts
// again if that may be wrong.
template <class Sample>
__global__ void slice_kernel(Cleaning cleaning) {
  using Probe = typename SliceLanes<Sample>::Probe;
  const WarpChannels<1> own(cleaning);
  if (own.channels.empty()) return;
  const SliceLanes<Sample> lanes(cleaning, own.beam, own.channels.begin);
  SliceSums sums;
  bool holes = false;
  bool flat = false;
  lanes.template for_each_probe<sizeof(Sample) == 1 ? 4 : 2>(
      [&](int, const Probe& probe, std::uint32_t missing) {
        add_whole_probe(sums, probe);
        bool same = missing == 0;
#pragma unroll
        for (int i = 1; i < Probe::kWords; ++i) same = same && probe.words[i] == probe.words[0];
        flat = flat || same;
        holes = holes || missing != 0;
      });
  if (__ballot_sync(kWholeWarp, flat) != 0) {
    __syncwarp();
    if (lane_index() == 0) blank_runs<Sample>(cleaning.rows, lanes.item);
    __syncwarp();
    holes = true;
  }
  const bool again = __ballot_sync(kWholeWarp, holes || isnan(sums.sum)) != 0;
  lanes.write(lanes.template finish<false>(again ? lanes.template sums<false>(0) : lanes.of_both(sums), 0));
}

}  // namespace

void GpuPulseKernels::measure_channels(const Cleaning& cleaning) {
  const Index channels = cleaning.channel_count();
  if (!cleaning.again) {
    cleaning.rows.with_type([&](auto zero) {
      launch(target_, WarpChannels<1>::blocks(cleaning), slice_kernel<decltype(zero)>, cleaning);
    });
  }
  if (cleaning.any_mode) fit_common_modes(target_, cleaning);
  if (!cleaning.again || cleaning.any_mode) {
    run_step<follow_channel>(target_, cleaning, channels);
    run_step<flag_channel>(target_, cleaning, channels);
  }
  if (cleaning.again) run_step<follow_swell>(target_, cleaning, channels);
  sum_eighths(target_, cleaning);
  if (!cleaning.again) run_step<level_spectrum>(target_, cleaning, cleaning.spectrum_count());
}

}  // namespace beamsift::gpu
