// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/device/planes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/device/queue.hpp"
#include "pipeline/samples/plane.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

// Unpacks some columns of one row. The compiler vectorises these plain loops for each instruction set, with
// one column in each SIMD lane.
void unpack_row(const Unpacking& unpacking, Index row, Range columns) {
  float* out = unpacking.plane.row(row);
  const Range present = columns.within({unpacking.first, unpacking.first + unpacking.count});
  if (present.size() < columns.size()) std::fill(out + columns.begin, out + columns.end, NAN);
  const Index last = unpacking.first + unpacking.count - 1;
  with_sample_type(unpacking.type, [&](auto zero) {
    const auto* samples = reinterpret_cast<const decltype(zero)*>(unpacking.rows[row]);
    const Index first = unpacking.first;
    if (unpacking.reversed) {
      for (Index i = present.begin; i < present.end; ++i) out[i] = finite_or_missing(samples[last - i]);
    } else {
      for (Index i = present.begin; i < present.end; ++i) out[i] = finite_or_missing(samples[i - first]);
    }
  });
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(unpack_row);

void CpuQueue::unpack(const Unpacking& unpacking) {
  // A task is up to kGrain columns of one long row, or several short rows.
  const Range columns{0, unpacking.plane.width};
  const Index parts = ceil_div(columns.end, kGrain);
  pool_.for_each(unpacking.plane.rows * parts, kGrain / columns.end, [&](Index task) {
    const Index part = task % parts;
    HWY_DYNAMIC_DISPATCH(unpack_row)
    (unpacking, task / parts, Range{part, part + 1}.scaled(kGrain).within(columns));
  });
  const Index probes = unpacking.count / kPaddingProbe;
  with_sample_type(unpacking.type, [&](auto sample) {
    pool_.for_each(unpacking.plane.rows, kGrain / columns.end, [&](Index row) {
      for (int probe = 0; probe < probes; ++probe)
        blank_padding<decltype(sample)>(unpacking, row, probe * kPaddingProbe);
    });
  });
}

void CpuQueue::blank(Plane plane, const Blank* blanks, Index count) {
  pool_.for_each(plane.rows, kGrain / plane.width, [&](Index row) {
    for (const Blank* blank = blanks; blank < blanks + count; ++blank) {
      if (row < blank->first_row || row >= blank->end_row) continue;
      const Range columns = blank->columns(plane, static_cast<int>(row));
      if (!columns.empty()) std::fill_n(plane.row(row) + columns.begin, columns.size(), NAN);
    }
  });
}

}  // namespace beamsift::cpu
#endif
