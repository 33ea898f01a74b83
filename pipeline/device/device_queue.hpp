#pragma once

// The interface through which the pipeline runs work on a GPU or on the CPU.
//
// The pipeline decides what runs and in which order, so every policy exists once, and a back end only
// supplies loops. DeviceQueue has the memory, the copies and the general loops. The loops of each search, and
// of the canceller, are a set of Kernels that runs on a DeviceQueue.

#include <memory>
#include <vector>

#include "pipeline/device/primitives.hpp"

namespace beamsift {

// pipeline/samples/plane.hpp defines these.
struct Blank;
struct Plane;
struct Unpacking;

// Runs operations in the order of the calls, and owns a block of the back end's memory for them to work in.
// On a GPU it is a CUDA stream, and on the CPU it uses a pool of threads. One thread at a time may call it.
//
// A pointer is to the back end's memory unless it is named `host`. It may point into the block of another
// queue of the same worker, if that queue has finished with the data. A call may return before its work is
// done, except that a call that hands data to the host first waits for all earlier work. On a GPU any call
// may throw DeviceError, possibly for the failure of an earlier one.
class DeviceQueue {
 public:
  virtual ~DeviceQueue() = default;

  // The start of the queue's block, which lives as long as the queue. The host must not dereference it.
  virtual std::byte* memory() = 0;
  // Waits for all queued work.
  virtual void wait() {}
  // Has finished reading `host` when it returns, so the caller may reuse that memory at once.
  virtual void upload(void* target, const void* host, Index bytes) = 0;
  // Waits for the queue's earlier work and for the copy. With 0 bytes it does nothing, and does not wait.
  virtual void download(void* host, const void* source, Index bytes) = 0;
  // Copies from the memory of any worker. The queue that wrote `source` must have finished writing it.
  virtual void fetch(void* target, const void* source, Index bytes) = 0;
  // Sets `count` words to `value`, or to zero.
  virtual void fill(std::uint64_t* words, Index count, std::uint64_t value) = 0;
  void clear(std::uint64_t* words, Index count) { fill(words, count, 0); }

  // Copies blocks of bytes into another order. Reorder, Compaction and LinearSystems define their operations.
  virtual void reorder(const Reorder& reorder) = 0;
  // Replaces each value with the sum of the values before it. `count` is under 2^31.
  virtual void exclusive_scan(Index* values, Index count) = 0;
  // Returns the number of non-zero keys, which may exceed the capacity.
  virtual Index compact(const Compaction& compaction) = 0;
  virtual void solve(const LinearSystems& systems) = 0;

  // Converts raw samples into a plane of floats.
  virtual void unpack(const Unpacking& unpacking) = 0;
  // Marks the samples of `count` blanks as missing.
  virtual void blank(Plane plane, const Blank* blanks, Index count) = 0;

  // upload() for a vector.
  template <class T>
  void write(T* target, const std::vector<T>& values) {
    upload(target, values.data(), static_cast<Index>(values.size() * sizeof(T)));
  }

  // download() into a new vector of `count` elements.
  template <class T>
  std::vector<T> read(const T* source, Index count) {
    std::vector<T> values(count);
    download(values.data(), source, count * Index{sizeof(T)});
    return values;
  }
};

// The base of a set of kernels, such as BeamKernels. Calling a kernel puts it on `queue`, in order with the
// queue's own operations and under the same rules. The queue must outlive the set.
struct Kernels {
  explicit Kernels(DeviceQueue& device_queue) : queue(device_queue) {}
  virtual ~Kernels() = default;

  DeviceQueue& queue;
};

// A function that gives a queue the version of a set of kernels that suits the queue's back end. The pipeline
// knows no back end, so it is handed these functions; library/kinds.cpp has one for each set.
template <class Set>
using KernelMaker = std::unique_ptr<Set> (*)(DeviceQueue&);

// Uploads the items to `room`, up to `capacity` at a time, and calls apply(count) after each upload. `apply`
// must do its work on the same queue, whose order keeps the next batch from overwriting this one too soon.
template <class Items, class Item, class Apply>
void in_batches(DeviceQueue& queue, const Items& items, Item* room, Index capacity, const Apply& apply) {
  for (Index first = 0; first < Index(items.size()); first += capacity) {
    const Index count = std::min(capacity, Index(items.size()) - first);
    queue.upload(room, &items[first], count * Index{sizeof(Item)});
    apply(count);
  }
}

}  // namespace beamsift
