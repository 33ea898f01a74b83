#pragma once

// Finds the signals of one window that are parts of one emitter. Two are linked only if unrelated signals
// would seldom be so alike:
//
//   pieces     they run side by side, as the pieces of a wide or a wandering signal do
//   bands      they are impulses of one width, or both fill the widest filter, and are close together
//   sidebands  they share a drift, and are close for how exactly they share it
//   combs      they share a drift, and are evenly spaced; a carrier with two sidebands is the smallest
//
// A signal that only crosses another is never linked to it.

#include <span>
#include <vector>

#include "pipeline/drift/plan.hpp"
#include "pipeline/drift/track.hpp"

namespace beamsift {

// `hits` are by falling S/N. Returns, for each, the place of the first hit of its group.
std::vector<Index> find_groups(const DriftPlan& plan, std::span<const Hit> hits);

}  // namespace beamsift
