// The first pass on the CPU. pipeline/drift/first_pass/tree.hpp explains the tree's joins, stages and cells.
// A thread takes one group of rows at one shear, for a run of neighbouring columns. A SIMD vector holds
// neighbouring columns of one row, one in each lane, so a step of the drift is an unaligned load.
//
// Highway compiles this file once for each instruction set, and picks one when the program runs.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/drift/tree.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <bit>
#include <utility>

#include "cpu/drift/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// The floats in an AVX-512 vector. The cap lets arrays have a fixed size on every instruction set.
constexpr int kMaxLanes = 16;
constexpr hn::CappedTag<float, kMaxLanes> kFloats;
using Floats = hn::Vec<hn::CappedTag<float, kMaxLanes>>;

inline int lanes() { return static_cast<int>(hn::Lanes(kFloats)); }

// A tree is summed this many columns at a time, so that its rows stay in the nearest caches. A shorter run
// would spend more of its work on the overhang. The length is a judgement.
constexpr int kRunColumns = 256;
// Each pass reads further to the right than it writes, and rounds its length up to whole vectors.
constexpr int kOverhang = kMaxRadix + 4 * kMaxLanes;
constexpr int kPitch = kRunColumns + kOverhang + kMaxLanes;

using RowSet = const float* [kMaxRadix];

// Joins neighbouring sets of `size` rows, `Ways` at a time, into `out`, and points `rows` at the results.
// rows[k * size + d] is the sum over set k at drift d. Four ways do two joins of the tree in one pass, with
// ten loads for four sums.
template <int Ways>
HWY_INLINE void join(RowSet& rows, int radix, int size, int columns, float* out) {
  for (int block = 0; block < radix; block += Ways * size) {
    for (int d = 0; d < size; ++d) {
      const float* a = rows[block + d];
      const float* b = rows[block + size + d] + d;
      float* sums = out + Index{block + Ways * d} * kPitch;
      const auto load = [](const float* at) { return hn::LoadU(kFloats, at); };
      const auto store = [&](int drift, int x, Floats u, Floats v) {
        hn::Store(hn::Add(u, v), kFloats, sums + Index{drift} * kPitch + x);
      };
      if constexpr (Ways == 2) {
        for (int x = 0; x < columns; x += lanes()) {
          store(0, x, load(a + x), load(b + x));
          store(1, x, load(a + x), load(b + x + 1));
        }
      } else {
        const float* c = rows[block + 2 * size + d] + Index{2} * d;
        const float* e = rows[block + 3 * size + d] + Index{3} * d;
        for (int x = 0; x < columns; x += lanes()) {
          const Floats straight = hn::Add(load(a + x), load(b + x));
          const Floats stepped = hn::Add(load(a + x), load(b + x + 1));
          store(0, x, straight, hn::Add(load(c + x), load(e + x)));
          store(1, x, straight, hn::Add(load(c + x + 1), load(e + x + 1)));
          store(2, x, stepped, hn::Add(load(c + x + 1), load(e + x + 2)));
          store(3, x, stepped, hn::Add(load(c + x + 2), load(e + x + 3)));
        }
      }
    }
  }
  for (int row = 0; row < radix; ++row) rows[row] = out + Index{row} * kPitch;
}

// Collects a run's boxes of one width that pass the seed threshold. Around a bright tone nearly every drift
// passes, so this keeps the best drift for each column of the tracks' middles, and offers only the best of
// those in each cell.
class BestBoxes {
 public:
  // The sums of `count` columns from `first_column` will be added, by rising drift.
  BestBoxes(const TreeStage& stage, int width, int first_column, int count)
      : stage_(stage), width_(width), first_column_(first_column), count_(count) {}

  void add(const float* sums, int drift) {
    const Index to_middle = stage_.shape.to_middle({stage_.level, width_, drift, 0});
    if (!started_) start(drift, to_middle >> stage_.level);
    to_middles_[drift - first_drift_] = to_middle;
    const auto shift = static_cast<int>((to_middle >> stage_.level) - first_shift_);
    const Floats least = hn::Set(kFloats, least_);
    const Floats step = hn::Set(kFloats, static_cast<float>(drift - first_drift_));
    for (int x = 0; x < count_; x += lanes()) {
      Floats boxes = hn::Load(kFloats, sums + x);
      if (width_ == 2) boxes = hn::Add(boxes, hn::LoadU(kFloats, sums + x + 1));
      if (hn::AllFalse(kFloats, hn::Ge(boxes, least))) continue;
      const int place = x + shift;
      const Floats before = hn::LoadU(kFloats, best_ + place);
      const auto better = hn::And(hn::Ge(boxes, hn::Max(before, least)), hn::FirstN(kFloats, count_ - x));
      hn::StoreU(hn::IfThenElse(better, boxes, before), kFloats, best_ + place);
      hn::StoreU(hn::IfThenElse(better, step, hn::LoadU(kFloats, steps_ + place)), kFloats, steps_ + place);
      used_ = {std::min<Index>(used_.begin, place), std::max<Index>(used_.end, place + lanes())};
    }
    // A column that is wider than a cell has its middle in another cell at each drift.
    if (1 << stage_.level > kCellChannels) offer();
  }

  // Offers what was added since the last call.
  void offer() {
    if (used_.empty()) return;
    const float sigma = stage_.sigma(width_);
    const Index origin = first_column_ + first_shift_;  // the column of best_[0]
    const int cell_columns = std::max(1, kCellChannels >> stage_.level);
    for (Index x = used_.begin; x < used_.end;) {
      Index top = x++;
      if (best_[top] == 0) continue;
      for (; ((origin + x) & (cell_columns - 1)) != 0; ++x) {
        if (std::pair(best_[x], steps_[x]) >= std::pair(best_[top], steps_[top])) top = x;
      }
      const auto step = static_cast<int>(steps_[top]);
      const Index middle = ((origin + top) << stage_.level) + (to_middles_[step] & ((1 << stage_.level) - 1));
      stage_.offer_at(middle, {stage_.level, width_, first_drift_ + step, 0}, best_[top] / sigma, keep_max);
    }
    std::fill(best_ + used_.begin, best_ + used_.end, 0.0F);
    used_ = {kPitch, 0};
  }

 private:
  // Most runs add nothing, so the arrays are cleared only here.
  void start(int drift, Index shift) {
    started_ = true;
    least_ = stage_.least_sum(width_);
    first_drift_ = drift;
    first_shift_ = shift;
    std::fill_n(best_, kPitch, 0.0F);
    std::fill_n(steps_, kPitch, 0.0F);
  }

  const TreeStage& stage_;
  int width_;
  int first_column_;
  int count_;
  bool started_ = false;
  float least_ = 0;
  int first_drift_ = 0;
  Index first_shift_ = 0;        // columns from a track's start to its middle, at the first drift
  Index to_middles_[kMaxRadix];  // [drift from the first]
  float best_[kPitch];           // [column of the middle]: the highest sum that passed, or 0
  float steps_[kPitch];          // that sum's drift, from the first
  Range used_{kPitch, 0};        // holds every such sum
};

// Whether a row of sums can seed. A box of two columns can only seed if one of them has half of its
// threshold, and few runs have such a sum.
HWY_INLINE bool can_seed(const float* sums, float least_two) {
  const auto higher = [&](int x) {
    return hn::Max(hn::Load(kFloats, sums + x), hn::Load(kFloats, sums + x + lanes()));
  };
  Floats highest = hn::Set(kFloats, sums[kRunColumns]);
  for (int x = 0; x < kRunColumns; x += 4 * lanes())
    highest = hn::Max(highest, hn::Max(higher(x), higher(x + 2 * lanes())));
  return !hn::AllFalse(kFloats, hn::Ge(highest, hn::Set(kFloats, 0.5F * least_two)));
}

// Offers a run's sums at one shear, for `count` columns from `first_column`, to the cells.
void offer_peaks(const TreeStage& stage, const RowSet& rows, int shear, int first_column, int count) {
  const float least_two = stage.least_sum(2);
  BestBoxes ones(stage, 1, first_column, count);
  BestBoxes twos(stage, 2, first_column, count);
  for (int row = 0; row < stage.radix; ++row) {
    const int drift = shear * stage.radix + row;
    if (!stage.output_drifts.contains(drift) || !can_seed(rows[row], least_two)) continue;
    if (stage.level == 0) ones.add(rows[row], drift);
    twos.add(rows[row], drift);
  }
  ones.offer();
  twos.offer();
}

// Runs the stage for one group and shear, on kRunColumns columns. Rows that lie wholly inside the input are
// read in place, and the others are copied and padded with zeros.
void sum_run(const TreeStage& stage, int group, int shear, int first_column) {
  if (!stage.wants({first_column, first_column + kRunColumns}, shear)) return;
  HWY_ALIGN float buffers[2][kMaxRadix * kPitch];
  constexpr int kRead = kRunColumns + kOverhang;
  RowSet rows;
  for (int row = 0; row < stage.radix; ++row) {
    const int block = group * stage.radix + row;
    const Range wanted = Range{0, kRead}.shifted(first_column + Index{row} * shear);
    const Range present = block < stage.blocks ? wanted.within({0, stage.columns}) : Range{};
    if (present.size() == kRead) {
      rows[row] = stage.input_row(block, shear) + wanted.begin;
      continue;
    }
    float* padded = buffers[1] + Index{row} * kPitch;
    std::fill_n(padded, kRead, 0.0F);
    if (!present.empty()) {
      std::copy_n(stage.input_row(block, shear) + present.begin, present.size(),
                  padded + (present.begin - wanted.begin));
    }
    rows[row] = padded;
  }

  // How many columns each pass must write, for the passes after it.
  const auto columns_after = [&](int size) {
    int columns = kRunColumns + 1;
    for (int later = stage.radix; later > size; later /= 4) {
      columns = static_cast<int>(round_up(columns, lanes())) + later - later / 4;
    }
    return columns;
  };
  int side = 0;
  int size = 1;
  if (std::countr_zero(static_cast<unsigned>(stage.radix)) % 2 == 1) {
    join<2>(rows, stage.radix, size, columns_after(2), buffers[side++]);
    size = 2;
  }
  for (; size < stage.radix; size *= 4)
    join<4>(rows, stage.radix, size, columns_after(4 * size), buffers[side++ % 2]);

  const int count = std::min(kRunColumns, stage.columns - first_column);
  if (stage.output == nullptr) return offer_peaks(stage, rows, shear, first_column, count);
  for (int row = 0; row < stage.radix; ++row) {
    const int drift = shear * stage.radix + row;
    if (stage.output_drifts.contains(drift))
      std::copy_n(rows[row], count, stage.output_row(group, drift) + first_column);
  }
}

// A task here is one call of sum_run(). A first stage reads the same rows at every shear, so shears vary
// fastest there. In later stages, runs do.
void sum_tasks(const TreeStage& stage, Range tasks) {
  const Index shears = stage.input_drifts.size();
  const Index runs = ceil_div(stage.columns, kRunColumns);
  for (Index task = tasks.begin; task < tasks.end; ++task) {
    const Index shear = stage.first ? task % shears : task / runs % shears;
    const Index run = stage.first ? task / shears % runs : task % runs;
    sum_run(stage, static_cast<int>(task / (shears * runs)),
            static_cast<int>(stage.input_drifts.begin + shear), static_cast<int>(run * kRunColumns));
  }
}

// Writes one row of the packed zone that starts at channel `first`, on every level. The compiler vectorises
// these plain loops for each instruction set.
void gather_zone(const DriftLevels& levels, Index row, Index first) {
  Index count = Index{1} << levels.zones.bits;
  float* gathered = levels[0].row(row) + first;
  if (const float* samples = levels.samples_at(row, first)) {
    for (Index i = 0; i < count; ++i) gathered[i] = std::isnan(samples[i]) ? 0 : samples[i];
  } else {
    std::fill_n(gathered, count, 0.0F);
  }
  const float* below = gathered;
  for (int level = 1; level < levels.count; ++level) {
    float* sums = levels[level].row(row) + (first >> level);
    count /= 2;
    for (Index i = 0; i < count; ++i) sums[i] = below[2 * i] + below[2 * i + 1];
    below = sums;
  }
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(sum_tasks);
HWY_EXPORT(gather_zone);

void CpuDriftKernels::gather(const DriftLevels& levels) {
  const Zones zones = levels.zones;
  pool_.for_each(Index{levels.source.rows} * zones.count, kGrain >> kLeastZoneBits, [&](Index item) {
    HWY_DYNAMIC_DISPATCH(gather_zone)(levels, item / zones.count, item % zones.count << zones.bits);
  });
}

void CpuDriftKernels::sum_tree(const TreeStage& stage) {
  constexpr Index kRunsPerTask = 96;
  const Index count =
      stage.groups() * stage.input_drifts.size() * ceil_div(stage.columns, HWY_NAMESPACE::kRunColumns);
  pool_.for_ranges(count, kRunsPerTask, [&](Range tasks) { HWY_DYNAMIC_DISPATCH(sum_tasks)(stage, tasks); });
}

// One thread takes a whole zone, so that no two mark the same one.
void CpuDriftKernels::keep_maxima(const std::uint64_t* cells, std::uint64_t* maxima, Zones zones) {
  pool_.for_each(zones.count, kGrain >> kLeastZoneBits, [&](Index zone) {
    const Range own = Range{zone, zone + 1}.scaled((Index{1} << zones.bits) / kCellChannels);
    for (Index cell = own.begin; cell < own.end; ++cell)
      keep_maximum(cells, maxima, zones, cell, [](ZoneParts* parts, ZoneParts part) { *parts |= part; });
  });
}

}  // namespace beamsift::cpu
#endif
