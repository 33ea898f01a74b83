#pragma once

#include <optional>

#include "pipeline/core/range.hpp"

namespace beamsift {

// One of several equal shares of some work.
struct Shard {
  Index index = 0;
  Index count = 1;

  bool whole() const { return count == 1; }
  Range of(Index size) const { return {size * index / count, size * (index + 1) / count}; }
  // Its own shares together are exactly this one.
  Shard divided(Shard share) const { return {index * share.count + share.index, count * share.count}; }

  // Its share of one among some observations: all or none of it, unless there are more shards than those.
  std::optional<Shard> of_observation(Index observation, Index observations) const {
    if (observations >= count) return observation % count == index ? std::optional(Shard{}) : std::nullopt;
    if (index % observations != observation) return std::nullopt;
    return Shard{index / observations, ceil_div(count - observation, observations)};
  }
};

}  // namespace beamsift
