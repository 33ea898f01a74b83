#pragma once

// Which seeds and fits of one beam may be the same signal. Every track that crosses a bright burst gives a
// false seed, which is called a ghost.

#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// Whether `weak` could be a ghost of `strong`, in the channels that it does not hide.
bool explains(const PulsePlan& plan, const Pulse& strong, const Pulse& weak);

// Whether `strong` could explain `weak`, or could light a few of its channels so brightly that it would pass
// for interference.
bool disturbs(const PulsePlan& plan, const Pulse& strong, const Pulse& weak);

// Two tracks are nearly the same if their coupling() is above this. The value is a judgement.
constexpr double kNearlySame = 0.7;

// Whether a seed is no stronger than one whose fit has failed, and on so nearly its track that it would fail
// in the same way.
bool fails_with(const PulsePlan& plan, const Pulse& failed, const Pulse& seed);

}  // namespace beamsift
