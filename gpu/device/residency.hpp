#pragma once

#include <memory>

#include "gpu/device/memory_runtime.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift::gpu {

// Throws UsageError if the card cannot have that residency. It allocates nothing.
void require_support(ResidencyKind kind, MemoryRuntime& runtime);

// Throws as require_support().
//
// explicit_copies: the ring is pinned host memory, and the card holds copies of some pages. The ring
// may be larger than the card.
//
// managed: the ring is one managed allocation whose pages migrate. Throws MemoryError if it is larger
// than the card's free memory, because oversubscription can hang a GPU.
std::unique_ptr<Residency> make_residency(ResidencyKind kind, const BufferShape& shape,
                                          std::unique_ptr<MemoryRuntime> runtime);

}  // namespace beamsift::gpu
