#pragma once

// The kinds of search that come with beamsift, each paired with its kernels.

#include <memory>

namespace beamsift {

class DeviceQueue;
class DriftKind;
class PulseKind;
struct VoltageKernels;

// Each has the kernels of every back end in this build, and uses those of the queue that it is given.
const DriftKind& drift_kind();
const PulseKind& pulse_kind();

// The beamformer's KernelMaker.
std::unique_ptr<VoltageKernels> make_voltage_kernels(DeviceQueue& queue);

// Puts both kinds in the registry. Whatever reads a configuration or a log must call this first; making a
// Machine does.
void add_built_in_kinds();

}  // namespace beamsift
