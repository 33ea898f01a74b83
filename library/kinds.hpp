#pragma once

// The kinds of search that come with beamsift, each paired with its kernels.

namespace beamsift {

class DriftKind;
class PulseKind;

// Each has the kernels of every back end in this build, and uses those of the queue that it is given.
const DriftKind& drift_kind();
const PulseKind& pulse_kind();

// Puts both in the registry. Whatever reads a configuration or a log must call this first; making a Machine
// does.
void add_built_in_kinds();

}  // namespace beamsift
