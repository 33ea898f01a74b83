// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>

#include "cpu/lane.hpp"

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

// `vector_at` gives the samples from a place in the tile.
template <class VectorAt>
HWY_INLINE void store_tile(std::int16_t* rings, RowRing ring, int place, int tile,
                           const VectorAt& vector_at) {
  std::int16_t* out = rings + ring.offset + place;
  for (Index i = 0; i < tile; i += lanes()) {
    const auto values = vector_at(i);
    hn::StoreU(values, kWords, out + i);
    if (place == 0) hn::StoreU(values, kWords, out + Index{ring.tiles} * tile + i);
  }
}

void descend_channel(const Descent& descent, Index item) {
  const History& history = descent.history;
  const Rings& rings = descent.rings;
  const Index beam = item / history.channels;
  const Index channel = item % history.channels;
  Tile sums{};
  for (int rung = descent.first_rung; rung < history.level_count; ++rung) {
    const std::int16_t* ring = history.ring(beam, rung, channel);
    const std::int16_t* HWY_RESTRICT samples = ring + history.newest_span(rung);
    const int length = rings.span >> rung;
    const int tile = tile_of(rings.span, rung);
    const RowRing row = descent.channel_rings[Index{rung} * history.channels + channel];
    for (int time = 0, place = rings.place(row, rung, 0); time < length; time += tile) {
      const std::int16_t* HWY_RESTRICT now = samples + time;
      if (!descent.past_end() && time > 0) {
        for (int i = 0; i < tile; ++i) sums[i] = boxcar(rung, now[i - 2], now[i - 1], now[i]);
      } else if (!descent.past_end()) {
        for (int i = 2; i < tile; ++i) sums[i] = boxcar(rung, now[i - 2], now[i - 1], now[i]);
        sums[0] = boxcar(rung, descent.earlier(ring, rung, 2), descent.earlier(ring, rung, 1), now[0]);
        sums[1] = boxcar(rung, descent.earlier(ring, rung, 1), now[0], now[1]);
      }
      store_tile(rings.of(beam), row, place, tile, [&](Index i) { return hn::LoadU(kWords, &sums[i]); });
      place = next_place(place, row, tile);
    }
    if (descent.past_end() || rung + 1 == history.level_count) continue;
    std::int16_t* HWY_RESTRICT merged = history.ring(beam, rung + 1, channel) + history.newest_span(rung + 1);
    for (Index i = 0; i < length / 2; ++i) merged[i] = merge_pair(samples[2 * i], samples[2 * i + 1]);
  }
}

// Sums one row, a tile at a time.
class RowSummer {
 public:
  RowSummer(const RowStage& stage, Index beam, const SumRow& row)
      : tile(tile_of(stage.rings.span, row.rung)),
        samples_(stage.rings.of(beam)),
        terms_(stage.terms + row.first_term),
        count_(row.terms) {
    for (int i = 0; i < count_; ++i)
      places_[i] = stage.rings.place(terms_[i].ring, row.rung, terms_[i].delay);
  }

  void sum_next_tile() {
    std::array<const std::int16_t*, kMaxTerms> sources;
    for (int i = 0; i < count_; ++i) {
      sources[i] = samples_ + terms_[i].ring.offset + places_[i];
      places_[i] = next_place(places_[i], terms_[i].ring, tile);
      if (tile == kMaxTile) prefetch_tile(samples_ + terms_[i].ring.offset + places_[i], tile);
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
  std::array<int, kMaxTerms> places_;
};

void store_row(const RowStage& stage, Index beam, Index index) {
  const SumRow row = stage.rows[index];
  RowSummer summer(stage, beam, row);

  // The clamps leave room for the rounding.
  const auto half = hn::Set(kWords, static_cast<std::int16_t>(1 << stage.shift >> 1));
  const auto high = hn::Set(kWords, static_cast<std::int16_t>(stage.limit));
  int place = stage.rings.place(row.ring, row.rung, 0);
  for (int tiles = stage.rings.tiles(row.rung); tiles > 0; --tiles) {
    summer.sum_next_tile();
    store_tile(stage.rings.of(beam), row.ring, place, summer.tile, [&](Index i) {
      const auto scaled = hn::ShiftRightSame(hn::Add(hn::LoadU(kWords, &summer.sums[i]), half), stage.shift);
      return hn::Min(hn::Max(scaled, hn::Neg(high)), high);
    });
    place = next_place(place, row.ring, summer.tile);
  }
}

void search_row(const RowSearch& search, Index beam, Index index) {
  const Rings& rings = search.stage.rings;
  const SumRow row = search.stage.rows[index];
  RowSummer summer(search.stage, beam, row);
  const float white = search.white_variance(beam, row);
  RowNoise& noise = search.noise[beam * search.row_count + index];
  const int length = rings.span >> row.rung;
  for (int time = 0; time < length; time += summer.tile) {
    summer.sum_next_tile();
    TileGate gate(noise, white);
    int sum = 0;
    int squares = 0;
    std::int16_t highest = kAbsent;
    for (int i = 0; i < summer.tile; ++i) {
      const std::int16_t value = summer.sums[i];
      const std::int16_t distance = gate.distance(value);
      sum += distance;
      squares += distance * distance;
      highest = std::max(highest, value);
    }
    noise = gate.learn(sum, squares, summer.tile, rings.span_index * length + time);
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
  pool.for_each(stage.rings.beams * rows, 128,
                [&](Index item) { body(arguments, item / rows, stage.row_range.begin + item % rows); });
}

}  // namespace

HWY_EXPORT(descend_channel);
HWY_EXPORT(store_row);
HWY_EXPORT(search_row);

void CpuLane::descend(const Descent& descent) {
  pool_.for_each(Index{descent.history.beams} * descent.history.channels, 32, [&](Index item) {
    HWY_DYNAMIC_DISPATCH(descend_channel)(descent, item);
  });
}

void CpuLane::store_rows(const RowStage& stage) {
  for_each_row(pool_, stage, stage, HWY_DYNAMIC_DISPATCH(store_row));
}

void CpuLane::search_rows(const RowSearch& search) {
  for_each_row(pool_, search.stage, search, HWY_DYNAMIC_DISPATCH(search_row));
}

}  // namespace beamsift::cpu
#endif
