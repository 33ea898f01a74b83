#pragma once

// The division of work among processes or GPUs that do not talk to each other. docs/scaling.md describes its
// use.

#include <optional>

#include "pipeline/core/range.hpp"

namespace beamsift {

// Share number `index`, from 0, of `count` equal shares of some work.
struct Shard {
  Index index = 0;
  Index count = 1;

  bool whole() const { return count == 1; }
  // This shard's part of `size` items. The parts of all shards cover the items exactly once.
  Range of(Index size) const { return {size * index / count, size * (index + 1) / count}; }
  // One share of this shard. All such shares together cover exactly the items of this shard.
  Shard divided(Shard share) const { return {index * share.count + share.index, count * share.count}; }

  // This shard's share of observation number `observation` among `observations`, or nothing if it has no part
  // in it. Whole observations are dealt out in turn. If there are more shards than observations, the shards
  // are dealt out to the observations instead, and those of one observation divide it.
  std::optional<Shard> of_observation(Index observation, Index observations) const {
    if (observations >= count) return observation % count == index ? std::optional(Shard{}) : std::nullopt;
    if (index % observations != observation) return std::nullopt;
    return Shard{index / observations, ceil_div(count - observation, observations)};
  }
};

}  // namespace beamsift
