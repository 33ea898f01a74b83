// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/partial_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>

#include "cpu/pulse/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Tile = std::array<std::int16_t, kMaxTile>;

// The shortest tile is one such vector.
constexpr hn::CappedTag<std::int16_t, 16> kWords;
HWY_INLINE Index lanes() { return static_cast<Index>(hn::Lanes(kWords)); }

// Rows are too many and too short for the processor to see them coming.
HWY_INLINE void prefetch_tile(const std::int16_t* samples, int tile) {
  constexpr int kLineWords = 32;
  for (int i = 0; i <= tile; i += kLineWords) __builtin_prefetch(samples + i);
}

// Once a row has this span, puts its tail before it, and keeps the new one.
HWY_INLINE void pass_tail(const RowStore& store, Index beam, RowPlace place, int length) {
  std::int16_t* row = store.of(beam) + place.offset;
  std::int16_t* kept = store.tails_of(beam) + place.kept;
  std::copy_n(kept, place.tail, row);
  std::copy_n(row + length, place.tail, kept);
}

// Plain loops, which the compiler vectorises for each instruction set.
HWY_INLINE void descend_level(const Descent& descent, Index beam, int rung, Index channel,
                              std::int16_t* HWY_RESTRICT sums) {
  const History& history = descent.history;
  const Index length = history.span >> rung;
  const std::int16_t* HWY_RESTRICT now = descent.level(beam, rung, channel);
  std::int16_t* edge = descent.edge(beam, rung, channel);
  for (Index i = 2; i < length; ++i) sums[i] = boxcar(rung, now[i - 2], now[i - 1], now[i]);
  sums[0] = boxcar(rung, edge[0], edge[1], now[0]);
  sums[1] = boxcar(rung, edge[1], now[0], now[1]);
  std::copy_n(now + length - 2, 2, edge);
  Code* HWY_RESTRICT codes = history.ring(beam, rung, channel) + history.newest_span(rung);
  for (Index i = 0; i < length; ++i) codes[i] = encode(now[i]);
  if (rung + 1 == history.level_count) return;
  std::int16_t* HWY_RESTRICT merged = descent.level(beam, rung + 1, channel);
  for (Index i = 0; i < length / 2; ++i) merged[i] = merge_pair(now[2 * i], now[2 * i + 1]);
}

void descend_channel(const Descent& descent, Index item) {
  const History& history = descent.history;
  const Index beam = item / history.channels;
  const Index channel = item % history.channels;
  for (int rung = descent.first_rung; rung < history.level_count; ++rung) {
    const RowPlace place = descent.channel_rows[Index{rung} * history.channels + channel];
    std::int16_t* sums = descent.store.of(beam) + place.start();
    if (descent.past_end()) {
      std::fill_n(sums, history.span >> rung, 0);
    } else {
      descend_level(descent, beam, rung, channel, sums);
    }
    pass_tail(descent.store, beam, place, history.span >> rung);
  }
}

// Sums one row, a tile at a time.
class RowSummer {
 public:
  RowSummer(const RowStage& stage, Index beam, const SumRow& row)
      : tile(tile_of(stage.store.span, row.rung)),
        samples_(stage.store.of(beam)),
        terms_(stage.terms + row.first_term),
        count_(row.terms) {}

  void sum_tile(int first) {
    std::array<const std::int16_t*, kMaxTerms> sources;
    for (int i = 0; i < count_; ++i) {
      sources[i] = samples_ + terms_[i] + first;
      if (tile == kMaxTile) prefetch_tile(sources[i] + tile, tile);
    }

    Index time = 0;
    for (; time + 4 * lanes() <= tile; time += 4 * lanes()) {
      auto a = hn::Zero(kWords);
      auto b = a;
      auto c = a;
      auto d = a;
      for (int i = 0; i < count_; ++i) {
        const std::int16_t* source = sources[i] + time;
        a = hn::Add(a, hn::LoadU(kWords, source));
        b = hn::Add(b, hn::LoadU(kWords, source + lanes()));
        c = hn::Add(c, hn::LoadU(kWords, source + 2 * lanes()));
        d = hn::Add(d, hn::LoadU(kWords, source + 3 * lanes()));
      }
      hn::StoreU(a, kWords, &sums[time]);
      hn::StoreU(b, kWords, &sums[time + lanes()]);
      hn::StoreU(c, kWords, &sums[time + 2 * lanes()]);
      hn::StoreU(d, kWords, &sums[time + 3 * lanes()]);
    }
    for (; time < tile; time += lanes()) {
      auto sum = hn::Zero(kWords);
      for (int i = 0; i < count_; ++i) sum = hn::Add(sum, hn::LoadU(kWords, sources[i] + time));
      hn::StoreU(sum, kWords, &sums[time]);
    }
  }

  int tile;
  Tile sums;

 private:
  const std::int16_t* samples_;
  const Term* terms_;
  int count_;
};

void store_row(const RowStage& stage, Index beam, Index index) {
  const SumRow row = stage.rows[index];
  RowSummer summer(stage, beam, row);

  // The clamps leave room for the rounding.
  const auto half = hn::Set(kWords, static_cast<std::int16_t>(1 << stage.shift >> 1));
  const auto high = hn::Set(kWords, static_cast<std::int16_t>(stage.limit));
  const int length = stage.store.span >> row.rung;
  std::int16_t* out = stage.store.of(beam) + row.place.start();
  for (int time = 0; time < length; time += summer.tile) {
    summer.sum_tile(time);
    for (Index i = 0; i < summer.tile; i += lanes()) {
      const auto scaled = hn::ShiftRightSame(hn::Add(hn::LoadU(kWords, &summer.sums[i]), half), stage.shift);
      hn::StoreU(hn::Min(hn::Max(scaled, hn::Neg(high)), high), kWords, out + time + i);
    }
  }
  pass_tail(stage.store, beam, row.place, length);
}

void search_row(const RowSearch& search, Index beam, Index index) {
  const RowStore& store = search.stage.store;
  const SumRow row = search.stage.rows[index];
  RowSummer summer(search.stage, beam, row);
  const float white = search.white_variance(beam, row);
  RowNoise& noise = search.noise[beam * search.row_count + index];
  const int length = store.span >> row.rung;
  for (int time = 0; time < length; time += summer.tile) {
    summer.sum_tile(time);
    TileGate gate(noise, white);
    const TileClip clip = gate.clip();
    int sum = 0;
    int squares = 0;
    std::int16_t highest = kAbsent;
    for (int i = 0; i < summer.tile; ++i) {
      const std::int16_t value = summer.sums[i];
      const std::int16_t distance = clip.distance(value);
      sum += distance;
      squares += distance * distance;
      highest = std::max(highest, value);
    }
    noise = gate.learn(sum, squares, summer.tile, store.span_index * length + time);
    const int threshold = gate.threshold(search.seed_snr);
    for (int i = 0; highest > threshold && i < summer.tile; ++i) {
      if (summer.sums[i] <= threshold) continue;
      keep_max(search.cells + beam * search.cell_count + row.cell + (time + i) / kCellSize,
               gate.key(summer.sums[i], index, time + i));
    }
  }
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {
namespace {

template <class Arguments, class Body>
void for_each_row(ThreadPool& pool, const RowStage& stage, const Arguments& arguments, Body body) {
  const Index rows = stage.row_range.size();
  pool.for_each(stage.store.beams * rows, 128,
                [&](Index item) { body(arguments, item / rows, stage.row_range.begin + item % rows); });
}

}  // namespace

HWY_EXPORT(descend_channel);
HWY_EXPORT(store_row);
HWY_EXPORT(search_row);

void CpuPulseKernels::descend(const Descent& descent) {
  pool_.for_each(Index{descent.store.beams} * descent.history.channels, 32, [&](Index item) {
    HWY_DYNAMIC_DISPATCH(descend_channel)(descent, item);
  });
}

void CpuPulseKernels::store_rows(const RowStage& stage) {
  for_each_row(pool_, stage, stage, HWY_DYNAMIC_DISPATCH(store_row));
}

void CpuPulseKernels::search_rows(const RowSearch& search) {
  for_each_row(pool_, search.stage, search, HWY_DYNAMIC_DISPATCH(search_row));
}

}  // namespace beamsift::cpu
#endif
