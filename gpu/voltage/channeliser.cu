// The beamformer's steps before and after the beams themselves: the FFTs, and the copy into the buffer.

#include "gpu/device/launch.cuh"
#include "gpu/voltage/kernels.hpp"

namespace beamsift::gpu {
namespace {

// Thread i unpacks all polarisations of one time of one antenna, where i counts over [FFT][antenna][time].
__global__ void unpack_voltages_kernel(VoltageBatch batch) {
  const int antennas = batch.steering.antennas;
  const int polarisations = batch.steering.polarisations;
  const auto series = static_cast<int>(thread_index() >> (__ffs(batch.fft_size) - 1));
  const Index time = thread_index() & (batch.fft_size - 1);
  const Index fft = series / antennas;
  const int antenna = series % antennas;
  if (fft >= batch.ffts()) return;
  for (int polarisation = 0; polarisation < polarisations; ++polarisation) {
    batch.fine[((fft * polarisations + polarisation) * antennas + antenna) * batch.fft_size + time] =
        voltage_at(batch.packed + antenna * batch.antenna_bytes,
                   (fft * batch.fft_size + time) * polarisations + polarisation, batch.bits);
  }
}

// Thread i copies one sample, where i counts over [spectrum][beam][channel].
__global__ void copy_beams_kernel(BeamCopy copy) {
  const Index row = thread_index() / copy.channels;
  const Index channel = thread_index() % copy.channels;
  if (row < Index{copy.spectra} * copy.beams) copy.target(row)[channel] = copy.source(row)[channel];
}

}  // namespace

// The plan has a fixed count, so after a short batch it also transforms the rest of `fine`, which no one
// reads.
void GpuVoltageKernels::channelise(const VoltageBatch& batch) {
  launch(target_, batch.ffts() * batch.steering.antennas * batch.fft_size, unpack_voltages_kernel, batch);
  fourier_->transform(batch.fine);
}

void GpuVoltageKernels::copy_beams(const BeamCopy& copy) {
  launch(target_, Index{copy.spectra} * copy.beams * copy.channels, copy_beams_kernel, copy);
}

void GpuVoltageKernels::finish() {
  select(target_.card);
  check(cudaStreamSynchronize(target_.stream.get()), "forming beams");
}

}  // namespace beamsift::gpu
