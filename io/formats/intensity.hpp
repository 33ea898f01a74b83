#pragma once

#include <filesystem>
#include <span>

#include "pipeline/data/settings.hpp"

namespace beamsift::io {

// How many of the first products add up to total intensity: two of AABB and AABBCRCI, one of IQUV.
// Neither format says which four products it holds, so the automatic choice looks at samples of the
// second: a power is never negative. The choice is logged.
Index products_to_sum(const std::filesystem::path& path, Index polarisations, const SampleSettings& settings,
                      std::span<const float> second_product);

}  // namespace beamsift::io
