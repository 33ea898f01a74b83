#pragma once

#include <memory>
#include <vector>

#include "pipeline/device/primitives.hpp"

namespace beamsift {

// pipeline/samples/plane.hpp defines these.
struct Blank;
struct Plane;
struct Unpacking;

// An in-order queue of operations on one block of a back end's memory: a CUDA stream, or a share of
// the CPU's threads. One thread drives it. Calls may return before their work is done, but those
// that hand data to the host wait for everything before them.
//
// The pipeline decides what runs and in which order, so every policy exists once; a back end only
// supplies the loops. Each argument type documents its operation.
class DeviceQueue {
 public:
  virtual ~DeviceQueue() = default;

  virtual std::byte* memory() = 0;
  virtual void upload(void* target, const void* host, Index bytes) = 0;
  virtual void download(void* host, const void* source, Index bytes) = 0;
  // Copies from the memory of another worker, which has finished writing it.
  virtual void fetch(void* target, const void* source, Index bytes) = 0;
  virtual void clear(std::uint64_t* words, Index count) = 0;

  virtual void reorder(const Reorder& reorder) = 0;
  virtual void exclusive_scan(Index* values, Index count) = 0;
  // Returns the number of non-zero keys, which may exceed the capacity.
  virtual Index compact(const Compaction& compaction) = 0;
  virtual void solve(const LinearSystems& systems) = 0;

  virtual void unpack(const Unpacking& unpacking) = 0;
  virtual void blank(Plane plane, const Blank* blanks, Index count) = 0;
  template <class T>
  void write(T* target, const std::vector<T>& values) {
    upload(target, values.data(), static_cast<Index>(values.size() * sizeof(T)));
  }

  template <class T>
  std::vector<T> read(const T* source, Index count) {
    std::vector<T> values(count);
    download(values.data(), source, count * Index{sizeof(T)});
    return values;
  }
};

// The base of each search's set of kernels. Each call of one is queued on `queue`, in order with the queue's
// own operations, and its pointers are to the back end's memory. The queue must outlive the set.
struct Kernels {
  explicit Kernels(DeviceQueue& device_queue) : queue(device_queue) {}
  virtual ~Kernels() = default;

  DeviceQueue& queue;
};

// Gives a queue of any back end that back end's version of a set. library/kernels.hpp has one for each set.
template <class Set>
using KernelMaker = std::unique_ptr<Set> (*)(DeviceQueue&);

}  // namespace beamsift
