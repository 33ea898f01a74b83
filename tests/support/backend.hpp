#pragma once

#include <memory>
#include <random>
#include <vector>

#include "library/kinds.hpp"
#include "pipeline/core/thread_pool.hpp"
#include "pipeline/device/arena.hpp"
#include "pipeline/device/backend.hpp"
#include "pipeline/drift/kind.hpp"
#include "pipeline/pulse/kind.hpp"

namespace beamsift::test {

ThreadPool& pool();
// The one that BEAMSIFT_TEST_BACKEND names: cpu, the default, or gpu.
std::unique_ptr<Backend> make_backend(ThreadPool& threads);
Backend& backend();

// A queue, and arrays in its memory.
class Bench {
 public:
  explicit Bench(Index bytes = 64 * kMebibyte)
      : queue(backend().make_queue(bytes)), arena(queue->memory()), bytes_(bytes) {}

  template <class T>
  T* put(const std::vector<T>& values) {
    T* array = arena.take<T>(std::ssize(values));
    if (arena.bytes() > bytes_) throw std::bad_alloc();
    queue->write(array, values);
    return array;
  }

  // Poisoned, so that an element that is never written shows.
  template <class T>
  T* room(Index count) {
    return reinterpret_cast<T*>(put(std::vector<std::uint8_t>(count * sizeof(T), 0x7b)));
  }

  std::unique_ptr<DeviceQueue> queue;
  Arena arena;

 private:
  Index bytes_;
};

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  // Both ends are included.
  Index integer(Index low, Index high) { return std::uniform_int_distribution<Index>(low, high)(engine_); }
  double real(double low, double high) { return std::uniform_real_distribution<double>(low, high)(engine_); }
  double normal() { return normal_(engine_); }
  bool chance(double probability) { return real(0, 1) < probability; }

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<double> normal_;
};

}  // namespace beamsift::test
