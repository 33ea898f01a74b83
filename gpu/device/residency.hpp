#pragma once

// The two ways in which a GPU can hold the multibeam buffer. They call CUDA only through MemoryRuntime, so
// they are built and tested without it.

#include <memory>

#include "gpu/device/memory_runtime.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift::gpu {

// Throws UsageError if the card cannot have that residency. It allocates nothing.
void require_support(ResidencyKind kind, MemoryRuntime& runtime);

// Allocates the buffer's memory. Throws as require_support() does, and MemoryError if memory runs out.
//  - explicit_copies: the ring is pinned host memory, and the card holds copies of some pages. The ring may
//    be larger than the card's memory.
//  - managed: the ring is one managed allocation whose pages migrate. Throws MemoryError if the ring is
//    larger than the card's free memory, because oversubscription can hang a GPU.
std::unique_ptr<Residency> make_residency(ResidencyKind kind, const BufferShape& shape,
                                          std::unique_ptr<MemoryRuntime> runtime);

}  // namespace beamsift::gpu
