#include "gpu/voltage/fourier.hpp"

#include <cufft.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include "pipeline/core/errors.hpp"

namespace beamsift::gpu {
namespace {

// The functions of cuFFT that are used, from the major version that this build's header belongs to.
class Cufft {
  void* library_ = open_library();

  static void* open_library() {
    void* library = dlopen(fmt::format("libcufft.so.{}", CUFFT_VER_MAJOR).c_str(), RTLD_NOW);
    if (library != nullptr) return library;
    throw InputError(
        fmt::format("forming beams on a GPU needs NVIDIA's cuFFT ({}); install it, add its folder to "
                    "LD_LIBRARY_PATH, or give "
                    "--backend cpu",
                    dlerror()));
  }

  template <class Function>
  Function* find(const char* name) const {
    void* address = dlsym(library_, name);
    if (address == nullptr) throw InputError(fmt::format("this machine's cuFFT has no {}", name));
    return reinterpret_cast<Function*>(address);
  }

 public:
  decltype(cufftPlanMany)* plan = find<decltype(cufftPlanMany)>("cufftPlanMany");
  decltype(cufftSetStream)* set_stream = find<decltype(cufftSetStream)>("cufftSetStream");
  decltype(cufftExecC2C)* execute = find<decltype(cufftExecC2C)>("cufftExecC2C");
  decltype(cufftDestroy)* destroy = find<decltype(cufftDestroy)>("cufftDestroy");
};

// It stays loaded for the life of the process.
const Cufft& cufft() {
  static const Cufft functions;
  return functions;
}

void check_fft(cufftResult result, const char* doing) {
  if (result == CUFFT_ALLOC_FAILED || result == CUFFT_INVALID_SIZE) {
    cudaGetLastError();  // the card is still usable
    throw MemoryError(fmt::format("the GPU has no room for {}; lower the FFT's size", doing));
  }
  if (result != CUFFT_SUCCESS)
    throw DeviceError(
        fmt::format("GPU error while {}: cuFFT's status is {}", doing, static_cast<int>(result)));
}

}  // namespace

GpuFourier::GpuFourier(const LaunchTarget& where, int size, Index count) : where_(where) {
  select(where.card);
  check_fft(
      cufft().plan(&plan_, 1, &size, nullptr, 1, size, nullptr, 1, size, CUFFT_C2C, static_cast<int>(count)),
      "planning the FFTs");
  check_fft(cufft().set_stream(plan_, where.stream.get()), "planning the FFTs");
}

// The FFTs that are still queued use the plan's memory.
GpuFourier::~GpuFourier() {
  cudaSetDevice(where_.card);
  cudaStreamSynchronize(where_.stream.get());
  cufft().destroy(plan_);
}

void GpuFourier::transform(Complex* series) const {
  select(where_.card);
  auto* values = reinterpret_cast<cufftComplex*>(series);
  check_fft(cufft().execute(plan_, values, values, CUFFT_FORWARD), "running the FFTs");
}

}  // namespace beamsift::gpu
