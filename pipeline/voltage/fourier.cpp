#include "pipeline/voltage/fourier.hpp"

#include <kissfft/kissfft.hh>

namespace beamsift {

Fourier::Fourier(Index size) : size_(size), plan_(std::make_shared<kissfft<float>>(size, false)) {}

void Fourier::transform(const Complex* samples, Complex* bins) const {
  plan_->transform(reinterpret_cast<const std::complex<float>*>(samples),
                   reinterpret_cast<std::complex<float>*>(bins));
}

void Fourier::transform(const std::byte* packed, int bits, int polarisation, int polarisations,
                        Complex* scratch, Complex* bins) const {
  for (Index i = 0; i < size_; ++i) scratch[i] = voltage_at(packed, i * polarisations + polarisation, bits);
  transform(scratch, bins);
}

}  // namespace beamsift
