#pragma once

#include "pipeline/device/device_queue.hpp"

namespace beamsift {

struct BeamKernels;
struct DriftKernels;
struct PulseKernels;

// Each gives the kernels of the back end that made `queue`.
std::unique_ptr<BeamKernels> make_beam_kernels(DeviceQueue& queue);
std::unique_ptr<DriftKernels> make_drift_kernels(DeviceQueue& queue);
std::unique_ptr<PulseKernels> make_pulse_kernels(DeviceQueue& queue);

}  // namespace beamsift
