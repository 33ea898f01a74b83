// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/beams/cancelling.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <functional>

#include "cpu/beams/kernels.hpp"
#include "pipeline/beams/patches.hpp"

// One thread takes a whole system, one place at a time. HWY_FLATTEN inlines the arithmetic of
// patches.hpp, so that the compiler can vectorise its loops for each instruction set, with one reference in
// each SIMD lane.
HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

HWY_FLATTEN void pose_system(const Cancelling cancelling, Index system) {
  pose_prediction(cancelling, system, 0, 1, std::identity{});
}

HWY_FLATTEN void subtract_system(const Cancelling cancelling, Index system) {
  float cache[kPatchSamples];
  subtract_prediction(cancelling, system, 0, 1, cache, std::identity{});
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(pose_system);
HWY_EXPORT(subtract_system);

void CpuBeamKernels::pose_predictions(const Cancelling& cancelling) {
  pool_.for_each(cancelling.system_count(), 1, [&](Index system) {
    HWY_DYNAMIC_DISPATCH(pose_system)(cancelling, system);
  });
}

void CpuBeamKernels::subtract_predictions(const Cancelling& cancelling) {
  pool_.for_each(cancelling.system_count(), 1, [&](Index system) {
    HWY_DYNAMIC_DISPATCH(subtract_system)(cancelling, system);
  });
}

}  // namespace beamsift::cpu
#endif
