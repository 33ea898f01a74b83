#pragma once

// The producer that forms beams from voltages, straight into the multibeam buffer.

#include "pipeline/graph/producer.hpp"
#include "pipeline/voltage/beamforming.hpp"
#include "pipeline/voltage/kernels.hpp"

namespace beamsift {

class Injector;

// Forms as many spectra as the search's plan has, from spectrum `first` on. BeamformerPlanner must have
// planned the memory. If there is an injector, its test signals are added to the formed beams. It and
// `forming` must outlive the run.
Supply supply_from(const Beamforming& forming, KernelMaker<VoltageKernels> kernels, Index first = 0,
                   Injector* injector = nullptr);

}  // namespace beamsift
