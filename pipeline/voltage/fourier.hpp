#pragma once

// The FFT on the host, by KissFFT.

#include <memory>

#include "pipeline/voltage/samples.hpp"

template <class Scalar>
class kissfft;

namespace beamsift {

// An unnormalised forward FFT whose size is a power of two. Several threads may use one at once.
class Fourier {
 public:
  explicit Fourier(Index size);

  // `samples` and `bins` each have that size, and must not overlap.
  void transform(const Complex* samples, Complex* bins) const;
  // The same for one polarisation of packed voltages. It unpacks them into `scratch`, which has that size
  // too.
  void transform(const std::byte* packed, int bits, int polarisation, int polarisations, Complex* scratch,
                 Complex* bins) const;

 private:
  Index size_;
  std::shared_ptr<const kissfft<float>> plan_;
};

}  // namespace beamsift
