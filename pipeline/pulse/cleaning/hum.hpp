#pragma once

// Decides what to subtract of the interference that moves a whole band together. Subtracting all of the
// band's level, as a zero-DM filter does, also takes much of a wide pulse of low DM. So if the level is
// mostly a few tones, such as the mains and its harmonics, only they are subtracted.

#include <functional>
#include <span>
#include <vector>

#include "pipeline/pulse/cleaning/cleaning.hpp"

namespace beamsift {

// Judges the chunks of one beam, in order.
class CommonModeJudge {
 public:
  // `excursions` are a chunk's, and their number is a power of two. `fetch` gives the chunk's levels, and is
  // called only if they are needed. Unless the answer is `none`, each `level` in them is replaced with what
  // is to be subtracted.
  CommonMode judge(std::span<const Excursion> excursions, const std::function<std::span<BandLevel>()>& fetch);

 private:
  unsigned high_chunks_ = 0;  // a bit for each chunk with many high spectra; bit 0 is the newest
};

}  // namespace beamsift
