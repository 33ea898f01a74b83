#include "library/machine.hpp"

#include <sched.h>
#include <spdlog/spdlog.h>

#include <fstream>

#include "cpu/device/backend.hpp"
#include "gpu/device/backend.hpp"
#include "library/kinds.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

// CUDA cannot tell a missing card from a missing driver, so this asks the PCI bus. A container may show only
// the driver's device.
bool has_nvidia_card() {
  constexpr std::string_view kNvidiaVendor = "0x10de";
  constexpr std::string_view kDisplayClass = "0x03";  // which cards for computing have too
  const auto word_in = [](const std::filesystem::path& file) {
    std::string word;
    std::ifstream(file) >> word;
    return word;
  };
  std::error_code absent;
  for (const auto& device : std::filesystem::directory_iterator("/sys/bus/pci/devices", absent)) {
    if (word_in(device.path() / "vendor") == kNvidiaVendor &&
        word_in(device.path() / "class").starts_with(kDisplayClass))
      return true;
  }
  return std::filesystem::exists("/dev/nvidiactl", absent);
}

std::unique_ptr<Backend> choose_backend(const config::Config& config, ThreadPool& pool) {
  try {
    if (config.backend != config::BackendChoice::cpu)
      return make_gpu_backend(config.gpus, config.buffer.residency);
  } catch (const UsageError&) {
    throw;
  } catch (const std::runtime_error& error) {
    if (config.backend == config::BackendChoice::gpu) throw;
    if (has_nvidia_card())
      spdlog::warn("this machine has an NVIDIA card, but the search will run on the CPU: {}", error.what());
  }
  return cpu::make_backend(pool);
}

}  // namespace

std::unique_ptr<Backend> make_gpu_backend([[maybe_unused]] const std::vector<int>& cards,
                                          [[maybe_unused]] ResidencyKind residency) {
#ifdef BEAMSIFT_CUDA
  return gpu::make_backend(cards, residency);
#else
  throw DeviceError("no usable GPU: this beamsift was built without CUDA");
#endif
}

void connect_gpu_widely() { setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0); }

int thread_count(Index requested) {
  if (requested > 0) return static_cast<int>(requested);
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

Machine::Machine(const config::Config& config)
    : Machine(config, std::bind_front(choose_backend, std::cref(config))) {}

Machine::Machine(const config::Config& config,
                 const std::function<std::unique_ptr<Backend>(ThreadPool&)>& make_backend)
    : pool(thread_count(config.threads)), backend(make_backend(pool)), buffer(config.buffer) {
  add_built_in_kinds();
  spdlog::info("back end: {} ({})", backend->name(), backend->device());
}

}  // namespace beamsift
