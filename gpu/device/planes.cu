#include "gpu/device/launch.cuh"
#include "gpu/device/queue.hpp"
#include "pipeline/samples/plane.hpp"

namespace beamsift::gpu {
namespace {

// The columns that one warp unpacks. Eight for each lane keep several loads in flight; the number is a
// judgement.
constexpr int kUnpackColumns = 8 * kWarpThreads;

// A row of the plane is cut into `parts` runs of kUnpackColumns, and each warp takes one run. Lane l holds
// columns l, l + 32, l + 64 and so on of the run in `values`, so each load and store of the warp is
// contiguous. A lane loads all its samples before it stores any.
template <class Sample>
__global__ void unpack_kernel(Unpacking unpacking, int parts) {
  const Index row = warp_index() / parts;
  if (row >= unpacking.plane.rows) return;
  const auto* samples = reinterpret_cast<const Sample*>(unpacking.rows[row]);
  const int first = static_cast<int>(warp_index() % parts) * kUnpackColumns + lane_index();
  float values[kUnpackColumns / kWarpThreads];
  int channel = first - unpacking.first;
  for (float& value : values) {
    const bool present = channel >= 0 && channel < unpacking.count;
    value = present
                ? static_cast<float>(samples[unpacking.reversed ? unpacking.count - 1 - channel : channel])
                : NAN;
    channel += kWarpThreads;
  }
  int column = first;
  for (const float value : values) {
    if (column < unpacking.plane.width) unpacking.plane.row(row)[column] = finite_or_missing(value);
    column += kWarpThreads;
  }
}

// Each thread tests one probe of one row, numbered as [row][probe]. A row has `probes` whole probes.
template <class Sample>
__global__ void padding_kernel(Unpacking unpacking, int probes) {
  const Index row = thread_index() / probes;
  if (row < unpacking.plane.rows)
    blank_padding<Sample>(unpacking, row, static_cast<int>(thread_index() % probes) * kPaddingProbe);
}

// Each warp takes one row of one blank, numbered as [blank][row]. Lane l marks the blank's columns l, l + 32
// and so on.
__global__ void blank_kernel(Plane plane, const Blank* blanks, Index count) {
  if (warp_index() >= count * plane.rows) return;
  const Blank blank = blanks[warp_index() / plane.rows];
  const auto row = static_cast<int>(warp_index() % plane.rows);
  if (row < blank.first_row || row >= blank.end_row) return;
  const Range columns = blank.columns(plane, row);
  for (Index column = columns.begin + lane_index(); column < columns.end; column += kWarpThreads) {
    plane.row(row)[column] = NAN;
  }
}

}  // namespace

void GpuQueue::unpack(const Unpacking& unpacking) {
  const auto parts = static_cast<int>(ceil_div(unpacking.plane.width, kUnpackColumns));
  with_sample_type(unpacking.type, [&](auto sample) {
    launch(target_, Index{unpacking.plane.rows} * parts * kWarpThreads, unpack_kernel<decltype(sample)>,
           unpacking, parts);
    const int probes = unpacking.count / kPaddingProbe;
    launch(target_, Index{unpacking.plane.rows} * probes, padding_kernel<decltype(sample)>, unpacking,
           probes);
  });
}

void GpuQueue::blank(Plane plane, const Blank* blanks, Index count) {
  launch(target_, count * plane.rows * kWarpThreads, blank_kernel, plane, blanks, count);
}

}  // namespace beamsift::gpu
