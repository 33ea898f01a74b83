#pragma once

// The first pass of the pulse search, as both back ends run it. It dedisperses each chunk at every trial DM,
// in stages:
//
//     cleaned -> boxcars -> ... -> groups -> eighths -> quarters, halves and the whole band
//                                    |
//                                    +---------------> narrow bands
//                \____________ stored ____________/    searched, and never stored
//
// A partial sum, or `partial` in the code, is the time series of some neighbouring channels, dedispersed at
// one DM, on one downsampling level. It adds a few sources, each with its own delay. Those are its terms. A
// source is a partial sum of an earlier stage, or the boxcar of a channel (downsampling.hpp). A narrow band
// needs few DMs, so many later sums share each earlier one.
//
// A delayed term reaches back before the chunk. So each stored sum is a ring, which holds the chunk and its
// longest delay, and no sum is made twice.
//
// Neighbours in DM read much the same samples. So up to 64 of them are made together, as a batch, one section
// of time after another. For each section, a back end copies a stretch of each of the batch's sources into
// its fastest memory, and adds the terms from there:
//
//                                   <----------- back ----------->
//     the source's ring    .........[=====================]......|........    | is the section's time
//     its stretch                   [ spread |  section   ]
//     a term delayed by d               [  section   ]                        from back - d in the stretch
//
// The last stage compares its sums with their running noise, and reports only the peaks. Sums are added as
// 16-bit integers, and stored in 8 bits. All pointers here are to the back end's memory. SumPlan
// (sum_plan.hpp) chooses the sums, and SumBatches (sum_batches.hpp) makes these tables.

#include "pipeline/device/primitives.hpp"
#include "pipeline/pulse/cleaning/cleaning.hpp"
#include "pipeline/pulse/first_pass/noise_gate.hpp"
#include "pipeline/pulse/history.hpp"

namespace beamsift {

// A partial sum has at most kMaxTerms terms, and a searched one at most kEighths. Sources are clamped to
// these limits, so that no sum can overflow 16 bits.
constexpr int kMaxTerms = 16;
constexpr int kSumLimit = 32767 / kMaxTerms;
constexpr int kEighthLimit = 32767 / kEighths;
// A boxcar drops this many bits of its samples. One standard deviation of a sample is then 4 counts, and the
// rounding adds under 0.3% to the variance.
constexpr int kInputShift = 5;
// A partial sum is computed, and its noise updated, in sections of up to this many consecutive samples.
constexpr int kMaxSection = 256;
// Stretches start and end on multiples of this many samples, which in a bundle of beams are one sector of a
// GPU's memory.
constexpr int kStretchStep = 8;

// A GPU sums this many beams at once, so a launch is fastest if it has a multiple of them.
constexpr int kBundleBeams = 4;
// It takes a section of a searched sum in one pass, and this many samples of a stored one.
constexpr int kStoredPass = 128;

// The limits of a batch. A GPU holds a pass and the spread of each stretch in its shared memory, with a word
// for each sample. That takes under 45 KiB, which every card has. A CPU holds a section and the widest spread
// of each in its first-level cache, in whole lines.
constexpr int kBatchSums = 64;
constexpr int kBatchStretches = 128;
constexpr int kBatchWords = 10048;
constexpr int kSumBatchBytes = 24576;
constexpr int kLineBytes = 64;
// The searched sums of a batch are divided into teams of up to this many neighbouring DMs. Their tracks
// differ by a few samples, so they have the same noise, and it is measured on the middle one.
constexpr int kTeamSums = 16;
constexpr int kBatchTeams = kBatchSums / kTeamSums;

// A team's scouts are its middle sum and every second one from there. If a peak keeps this share of its
// height in the next DM, the other sums are made only in a section in which a scout comes near the threshold.
// docs/performance.md has the pulses that are found with and without that.
constexpr float kScoutedShare = 0.72F;

// The width of a level's boxcar, in its samples. A boxcar is linear, so it is applied to the channels, and
// not to every DM.
BEAMSIFT_KERNEL inline int boxcar_of(int level) { return level == 0 ? 2 : 3; }

// The samples in each section, on that level. A chunk has at least two, unless it is very short.
BEAMSIFT_KERNEL inline int section_length(int chunk, int level) {
  constexpr int kShortChunk = 64;
  const int length = chunk >> level;
  return length <= kShortChunk ? length : std::min(length / 2, int{kMaxSection});
}

// The samples that a GPU takes in one pass, on that level.
BEAMSIFT_KERNEL inline int pass_length(int chunk, int level, bool searched) {
  return searched ? section_length(chunk, level) : std::min(chunk >> level, int{kStoredPass});
}

// A stored sample of a partial sum. Those from -kLinearSums to kLinearSums - 1 are exact, which is over 5.6
// deviations of white noise. Their code is the sum plus kLinearSums, so it has seven bits, and two can be
// added in a byte. The codes go on round the byte from there, with eight for each doubling. So the brightest
// seed of a very bright burst still lies on its track. Only the seeds depend on this rounding, since the fits
// read the history.
using SumCode = std::uint8_t;
constexpr int kLinearSums = 64;

// The sum is first clamped to +-limit.
BEAMSIFT_KERNEL inline SumCode sum_code(int sum, int limit) {
  sum = clamp_to(sum, limit);
  // Before kLinearSums is added, a negative sum has the complement of the code of its complement.
  const int sign = sum < 0 ? -1 : 0;
  const int size = sum ^ sign;
  int shift = 3;
  while (size >> shift >= 16) ++shift;
  return static_cast<SumCode>(kLinearSums +
                              ((size < kLinearSums ? size : 8 * (shift + 4) + (size >> shift)) ^ sign));
}

// The middle of the sums that have the code.
BEAMSIFT_KERNEL inline int sum_value(SumCode code) {
  const int steps = code - (code < 128 + kLinearSums ? kLinearSums : 256 + kLinearSums);
  const int sign = steps < 0 ? -1 : 0;
  const int size = steps ^ sign;
  return (size < kLinearSums ? size : (17 + 2 * (size & 7)) << (size / 8 - 6)) ^ sign;
}

// Where one beam keeps a source. Sample t of the level is at place t % length.
struct SumRing {
  static constexpr int kUnit = 16;

  std::uint32_t offset;  // in units of kUnit samples, among the beam's rings
  int length;            // a multiple of kUnit, and for a partial sum of the level's section and pass

  BEAMSIFT_KERNEL Index start() const { return Index{offset} * kUnit; }
  // The place of a time that is no more than `length` before the start of the data.
  BEAMSIFT_KERNEL int place(Index time) const {
    return static_cast<int>(static_cast<std::uint64_t>(time + length) % static_cast<std::uint32_t>(length));
  }
};

// What a batch needs of one source: a section and `spread` more samples, from `back` before the section.
struct alignas(16) Stretch {
  SumRing ring;
  int back;
  std::uint16_t spread;
  std::uint16_t spreads_before;  // the total of the batch's earlier stretches
};

// A term: its stretch's number in the batch, and above that where it starts in the stretch.
struct Term {
  static constexpr int kStretchBits = 7;
  static constexpr int kMostSpread = 504;
  static constexpr std::uint16_t kNone = 0xffff;  // the `bits` of the entries that a sum does not use

  std::uint16_t bits;

  BEAMSIFT_KERNEL int stretch() const { return bits % (1 << kStretchBits); }
  BEAMSIFT_KERNEL int shift() const { return bits >> kStretchBits; }
};
static_assert(kBatchStretches == 1 << Term::kStretchBits);

// A stored partial sum.
struct StoredSum {
  SumRing ring;
  int terms;
};

// Consecutive partial sums of one stage and level. If they are searched, they are also of one band.
struct SumBatch {
  int level;
  int first_sum;  // among its stage's
  int sums;
  int first_stretch;  // in SumStage::stretches
  int stretches;
  int spread;      // the widest of theirs
  int first_term;  // in SumStage::terms, which has term_pitch() entries for each sum
  int terms;       // a stored sum may use fewer
  // This many spectra after the end of the data, its sums and their rings hold only zeros.
  Index lifetime;

  // The rest is for searched sums.
  int first_team;
  std::uint8_t team_edges[kBatchTeams + 1];  // each team's first sum in the batch, and then `sums`
  int scout_stride;                          // 2, or 1 if every sum is a scout
  int first_trial;                           // the first sum's number in its band
  int band_cell;                             // the band's first cell. Its cells are [DM][time]
  // The eighths of the band that it touches, and the variance that white noise gives its sums for each
  // channel that is in use in those.
  int first_eighth;
  int end_eighth;
  float channel_variance;

  // A GPU's thread reads four terms at once.
  BEAMSIFT_KERNEL int term_pitch() const { return (terms + 3) & ~3; }
};

// The variance that white noise gives a searched sum, if so many channels are in use in its batch's eighths.
// Its noise is never taken to be less, or the sum would give a flood of seeds when data return after a gap.
BEAMSIFT_KERNEL inline float white_variance(float channel_variance, int channels) {
  return channel_variance * static_cast<float>(channels > 0 ? channels : 1);
}

// One stage's work: `batch_count` batches, for each of some beams.
struct SumStage {
  int beams;
  int chunk;
  Index end;       // of the data so far, in spectra
  SumCode* rings;  // [beam][source][time]; a GPU weaves a bundle's beams together (gpu/pulse/strands.cuh)
  Index beam_rings;
  Index first_spectrum;  // of the chunk, which may be past the end of the data
  const SumBatch* batches;
  Index batch_count;
  Index long_batches;  // the first so many have more than two sections in a chunk
  const Stretch* stretches;
  const Term* terms;
  // The rest is for a stored stage, which divides its sums by 2^shift, and clamps them to +-limit.
  const StoredSum* sums;
  int shift;
  int limit;

  // Whether a batch has nothing left to do.
  BEAMSIFT_KERNEL bool spent(const SumBatch& batch) const { return first_spectrum >= end + batch.lifetime; }
};

// The last stage's work. Its peaks are the cells that have a sample above `seed_snr`, each with the key of
// its best one.
struct SumSearch {
  SumStage stage;
  SumNoise* noise;  // [beam][team]
  Index team_count;
  const int* live;  // [beam][eighth]: how many of its channels are in use
  float seed_snr;
  // Scratch, which holds the peaks' keys as [beam][cell], and the count of the peaks and then their cells.
  // The keys and the count are zeros before and after.
  std::uint64_t* cells;
  Index cell_count;
  std::uint32_t* listed;

  // A peak keeps kScoutedShare of its height in a scout. Most sums lie between two scouts, and noise seldom
  // puts both under this.
  BEAMSIFT_KERNEL float scout_snr() const {
    constexpr float kMargin = 0.97F;
    return kMargin * kScoutedShare * seed_snr;
  }

  // The cell of one of a batch's sums, at a time in the chunk.
  BEAMSIFT_KERNEL Index cell_of(Index beam, const SumBatch& batch, int sum, int time) const {
    const int times = (stage.chunk >> batch.level) / kCellSize;
    return beam * cell_count + batch.band_cell + Index{(batch.first_trial + sum) / kCellSize} * times +
           time / kCellSize;
  }
};

}  // namespace beamsift
