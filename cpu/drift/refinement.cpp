// The CPU kernels of the exact pass. pipeline/drift/fit/trials.hpp explains strips, grids and trials. One
// thread takes a whole strip row, trial or track. The second argument of each for_each() is how many of those
// make a task. Those sizes are judgements, and do not affect results.
//
// Highway compiles this file once for each instruction set, and picks one when the program runs.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/drift/refinement.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>
#include <cstring>

#include "cpu/drift/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Consecutive trials of one grid are summed together, one in each SIMD lane. Each member of their structs has
// an array of its own, so that the compiler vectorises the plain loops.
constexpr int kTrialsTogether = 32;
template <class T>
using ByTrial = std::array<T, kTrialsTogether>;

struct TrialBatch {
  ByTrial<float> middles;
  ByTrial<float> rates;
  ByTrial<float> widths;
};
struct BatchSums {
  ByTrial<float> totals{};
  ByTrial<float> variances{};
  ByTrial<float> covered{};
};

// Sums any trials. Each reads its own four running sums in every row.
HWY_INLINE BatchSums sum_apart(const Refinement& refinement, Index item, const TrialBatch& batch) {
  const TrialGrid& grid = refinement.grids[item];
  const auto& [middles, rates, widths] = batch;
  ByTrial<float> totals{};
  ByTrial<float> variances{};
  ByTrial<float> covered{};
  for (int row = grid.first_row; row < grid.end_row; ++row) {
    const Index strip_row = item * refinement.plane.rows + row;
    const RunningSum* strip =
        refinement.sums + (grid.strip_begin + Index{row} * grid.strip_blocks) * kStripBlock;
    const float time = static_cast<float>(row) - grid.middle_row();
    const int origin = refinement.origins[strip_row];
    ByTrial<int> firsts;
    ByTrial<int> lasts;
    ByTrial<float> lefts;
    ByTrial<float> rights;
    for (int i = 0; i < kTrialsTogether; ++i) {
      const BoxEnds box = BoxEnds::of({middles[i], rates[i], widths[i]}, time, origin);
      firsts[i] = box.first;
      lasts[i] = box.last;
      lefts[i] = box.left;
      rights[i] = box.right;
    }
    float ends[2][kTrialsTogether][4];
    for (int i = 0; i < kTrialsTogether; ++i) {
      std::memcpy(ends[0][i], strip + firsts[i], 2 * sizeof(RunningSum));
      std::memcpy(ends[1][i], strip + lasts[i], 2 * sizeof(RunningSum));
    }
    for (int i = 0; i < kTrialsTogether; ++i) {
      TrialSums sums{totals[i], variances[i], covered[i]};
      BoxEnds{firsts[i], lasts[i], lefts[i], rights[i]}.add(
          sums, {ends[0][i][0], ends[0][i][1]}, {ends[0][i][2], ends[0][i][3]},
          {ends[1][i][0], ends[1][i][1]}, {ends[1][i][2], ends[1][i][3]});
      totals[i] = sums.total;
      variances[i] = sums.variance;
      covered[i] = sums.covered;
    }
  }
  return {totals, variances, covered};
}

// A strip's row is longer than a vector of this size.
constexpr hn::CappedTag<float, kStripBlock> kFloats;
constexpr hn::CappedTag<std::int32_t, kStripBlock> kInts;
using Floats = hn::Vec<hn::CappedTag<float, kStripBlock>>;
using Ints = hn::Vec<hn::CappedTag<std::int32_t, kStripBlock>>;

inline int lanes() { return static_cast<int>(hn::Lanes(kFloats)); }

// Where one end of the boxes of a vector's trials lies, on the scale of BoxEnds::of() with an origin of 0.
// Tracks are straight, so bounds that hold in the grid's first and last rows hold on a line between them.
struct EndBounds {
  HWY_INLINE EndBounds(const TrialGrid& grid, const TrialBatch& batch, int first_trial, float side) {
    // In places. It covers the rounding of the floats, and is a judgement.
    constexpr float kSlack = 0.25F;
    const float longest = 0.5F * static_cast<float>(std::max(1, grid.rows() - 1));
    const Floats middle =
        hn::MulAdd(hn::LoadU(kFloats, &batch.widths[first_trial]), hn::Set(kFloats, side / 2),
                   hn::LoadU(kFloats, &batch.middles[first_trial]));
    const Floats travel = hn::Mul(hn::LoadU(kFloats, &batch.rates[first_trial]), hn::Set(kFloats, longest));
    const Floats first = hn::MinOfLanes(kFloats, hn::Sub(middle, travel));
    const Floats last = hn::MinOfLanes(kFloats, hn::Add(middle, travel));
    const Floats spread =
        hn::Max(hn::Sub(hn::Sub(middle, travel), first), hn::Sub(hn::Add(middle, travel), last));
    close =
        hn::AllTrue(kFloats, hn::Lt(spread, hn::Set(kFloats, static_cast<float>(lanes() - 1) - 2 * kSlack)));
    least = (hn::GetLane(first) + hn::GetLane(last)) / 2 + 0.5F - kSlack;
    rate = (hn::GetLane(last) - hn::GetLane(first)) / (2 * longest);
  }

  bool close;   // in every row, the ends lie within a vector's length of places from the lower bound
  float least;  // that bound, in the middle row
  float rate;
};

// Gives each lane the running sums before and after its place. The places must lie within a vector's length
// from `least`.
HWY_INLINE void look_up(const RunningSum* row, int least, Ints places, Floats& sum_before,
                        Floats& valid_before, Floats& sum_after, Floats& valid_after) {
  const auto order = hn::IndicesFromVec(kFloats, hn::Sub(places, hn::Set(kInts, least)));
  const auto load = [&](int first, Floats& sum, Floats& valid) {
    hn::LoadInterleaved2(kFloats, &row[first].sum, sum, valid);
    sum = hn::TableLookupLanes(sum, order);
    valid = hn::TableLookupLanes(valid, order);
  };
  load(least, sum_before, valid_before);
  load(least + 1, sum_after, valid_after);
}

// Sums trials whose ends are close together, as most are, by the formulas of BoxEnds. The running sums of a
// whole vector are loaded at once, and shuffled into the trials' lanes. Returns false if they are not close.
HWY_INLINE bool sum_close(const Refinement& refinement, Index item, const TrialBatch& batch,
                          BatchSums& sums) {
  const TrialGrid& grid = refinement.grids[item];
  const int length = grid.strip_blocks * kStripBlock;
  const auto set = [](float value) { return hn::Set(kFloats, value); };
  for (int i = 0; i < kTrialsTogether; i += lanes()) {
    const EndBounds lower(grid, batch, i, -1);
    const EndBounds upper(grid, batch, i, 1);
    if (!lower.close || !upper.close) return false;
    const Floats rate = hn::LoadU(kFloats, &batch.rates[i]);
    const Floats width = hn::LoadU(kFloats, &batch.widths[i]);
    const Floats start = hn::MulAdd(set(0.5F), hn::Sub(set(1), width), hn::LoadU(kFloats, &batch.middles[i]));
    Floats total = set(0);
    Floats variance = set(0);
    Floats covered = set(0);
    for (int row = grid.first_row; row < grid.end_row; ++row) {
      const RunningSum* strip = refinement.sums + grid.strip_begin * kStripBlock + Index{row} * length;
      const auto origin = static_cast<float>(refinement.origins[item * refinement.plane.rows + row]);
      const float time = static_cast<float>(row) - grid.middle_row();
      const auto least = [&](const EndBounds& end) {
        return std::clamp(static_cast<int>(end.least + (end.rate * time - origin)), 0, length - lanes() - 1);
      };
      const Floats from = hn::Add(start, hn::MulSub(rate, set(time), set(origin)));
      const Floats to = hn::Add(from, width);
      const auto several = hn::Gt(hn::Floor(to), hn::Floor(from));
      const Floats left = hn::Min(hn::Sub(hn::Add(hn::Floor(from), set(1)), from), width);
      const Floats right = hn::IfThenElseZero(several, hn::Sub(to, hn::Floor(to)));
      Floats a, b, c, d, a_valid, b_valid, c_valid, d_valid;
      look_up(strip, least(lower), hn::ConvertTo(kInts, from), a, a_valid, b, b_valid);
      look_up(strip, least(upper), hn::ConvertTo(kInts, to), c, c_valid, d, d_valid);
      const Floats between = hn::IfThenElseZero(several, hn::Sub(c, b));
      const Floats valid_between = hn::IfThenElseZero(several, hn::Sub(c_valid, b_valid));
      const Floats valid_left = hn::Mul(left, hn::Sub(b_valid, a_valid));
      const Floats valid_right = hn::Mul(right, hn::Sub(d_valid, c_valid));
      total = hn::Add(total, hn::MulAdd(right, hn::Sub(d, c), hn::MulAdd(left, hn::Sub(b, a), between)));
      variance =
          hn::Add(variance, hn::MulAdd(valid_right, right, hn::MulAdd(valid_left, left, valid_between)));
      covered = hn::Add(covered, hn::Add(hn::Add(valid_left, valid_between), valid_right));
    }
    hn::StoreU(total, kFloats, &sums.totals[i]);
    hn::StoreU(variance, kFloats, &sums.variances[i]);
    hn::StoreU(covered, kFloats, &sums.covered[i]);
  }
  return true;
}

// Returns the best trial_key() among up to kTrialsTogether trials of a grid.
HWY_INLINE std::uint64_t best_together(const Refinement& refinement, Index item, Range trials) {
  const TrialGrid& grid = refinement.grids[item];
  const auto first_trial = static_cast<int>(trials.begin);
  TrialBatch batch;
  const auto last_trial = static_cast<int>(trials.end - 1);
  // Floats divide such small numbers exactly, and unlike integers they do it in vectors.
  const auto quotient = [](int whole, int count) {
    return static_cast<int>(static_cast<float>(whole) / static_cast<float>(count));
  };
  for (int i = 0; i < kTrialsTogether; ++i) {
    const int number = std::min(first_trial + i, last_trial);  // spare lanes repeat the last trial
    const int lines = quotient(number, grid.middles.count);
    const int width = quotient(lines, grid.rates.count);
    const Trial trial = grid.at(number - lines * grid.middles.count, lines - width * grid.rates.count, width);
    batch.middles[i] = trial.middle;
    batch.rates[i] = trial.rate;
    batch.widths[i] = trial.width;
  }

  BatchSums sums;
  if (!sum_close(refinement, item, batch, sums)) sums = sum_apart(refinement, item, batch);
  std::uint64_t best = 0;
  for (int i = 0; i < trials.size(); ++i)
    best = std::max(best, trial_key(make_fit(grid, first_trial + i, batch.widths[i],
                                             {sums.totals[i], sums.variances[i], sums.covered[i]})));
  return best;
}

// Offers some of the batch's trials to their grids. It finds its place once in each grid that it reaches.
HWY_FLATTEN void offer_trials(const Refinement& refinement, Range flats) {
  for (Index flat = flats.begin; flat < flats.end;) {
    const LoopStep at = locate(refinement.offsets, refinement.grid_count, flat);
    const Range trials = flats.shifted(at.step - flat).within({at.step, refinement.grids[at.item].size()});
    std::uint64_t best = 0;
    for (Index first = trials.begin; first < trials.end; first += kTrialsTogether)
      best = std::max(
          best, best_together(refinement, at.item, Range{first, first + kTrialsTogether}.within(trials)));
    keep_max(refinement.best + at.item, best);
    flat += trials.size();
  }
}

// Writes the running sums of one strip row. It sums four samples apart from what came before them, so that
// few additions have to wait for each other.
void accumulate_row(const Refinement& refinement, Index row) {
  const Range samples = refinement.strip_row(row);
  const float* strips = refinement.strips;
  RunningSum* sums = refinement.sums;
  using Pair = float __attribute__((vector_size(sizeof(RunningSum))));
  Pair running{};
  for (Index first = samples.begin; first < samples.end; first += 4) {
    Pair own{};
    for (Index i = first; i < first + 4; ++i) {
      const Pair before = running + own;
      std::memcpy(sums + i, &before, sizeof(before));
      own += std::isnan(strips[i]) ? Pair{} : Pair{strips[i], 1};
    }
    running += own;
  }
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(offer_trials);
HWY_EXPORT(accumulate_row);

void CpuDriftKernels::index_strips(const Refinement& refinement) {
  pool_.for_each(refinement.strip_rows(), 4096, [&](Index row) { index_strip_row(refinement, row); });
}

void CpuDriftKernels::accumulate_strips(const Refinement& refinement) {
  const auto accumulate = HWY_DYNAMIC_DISPATCH(accumulate_row);
  pool_.for_each(refinement.strip_rows(), 512, [&](Index row) { accumulate(refinement, row); });
}

void CpuDriftKernels::run_trials(const Refinement& refinement) {
  const Index grain = std::max<Index>(256, kGrain / 4 / refinement.plane.rows);
  const auto offer = HWY_DYNAMIC_DISPATCH(offer_trials);
  pool_.for_ranges(refinement.trial_count, grain, [&](Range flats) { offer(refinement, flats); });
  pool_.for_each(refinement.grid_count, 256, [&](Index grid) {
    const LoopStep best = best_trial(refinement, grid);
    const int rows = refinement.plane.rows;
    refinement.fits[grid] = make_fit(refinement, best, sum_rows(refinement, best, 0, 1));
    for (int row = 0; row < rows; ++row)
      refinement.row_sums[grid * rows + row] = sum_rows(refinement, best, row, rows);
  });
}

void CpuDriftKernels::sum_tracks(const TrackSums& sums) {
  pool_.for_each(sums.count, 64, [&](Index flat) { sums.sums[flat] = sums.sum(flat, 0, 1); });
}

}  // namespace beamsift::cpu
#endif
