#include "gpu/pulse/kernels.hpp"
#include "gpu/pulse/partial_sums.cuh"

namespace beamsift::gpu {
namespace {

// A warp searches a few rows. Each has a team of lanes that hold its terms and follow its noise, so that the
// gates' arithmetic is done once for all of them.
constexpr int kTeamLanes = kParts;
constexpr int kSearchedRows = kWarpThreads / kTeamLanes;
constexpr unsigned kTeamLeaders = kWholeWarp / ((1U << kTeamLanes) - 1);

struct TileTotals {
  int distances;
  int squares;
  int highest;
};

template <int Depth>
__device__ TileTotals total_tile(const TileSummer<Depth>& summer, TileClip clip) {
  Pair highs = summer.sums[0];
  for (const Pair pair : summer.sums) highs = __vmaxs2(highs, pair);
  const int highest = warp_max(earlier_of(__vmaxs2(highs, highs >> 16U)));
  int sum = 0;
  int squares = 0;
  if (highest <= clip.high) {
    for (const Pair pair : summer.sums) {
      const Pair distances = __vadd2(__vmaxs2(pair, both(clip.low)), both(-clip.centre));
      sum = __dp2a_lo(static_cast<int>(distances), 0x0101, sum);
      squares += earlier_of(distances) * earlier_of(distances) + later_of(distances) * later_of(distances);
    }
  } else {
    for (int i = 0; i < 2 * Depth; ++i) {
      const int distance = clip.distance(static_cast<std::int16_t>(summer.sample(i)));
      sum += distance;
      squares += distance * distance;
    }
  }
  return {warp_sum(summer.active ? sum : 0), warp_sum(summer.active ? squares : 0), highest};
}

// The value that one lane holds.
template <class T>
__device__ T from_lane(int lane, T value) {
  constexpr std::size_t kWordBytes = sizeof(int);
  static_assert(sizeof(T) % kWordBytes == 0);
  int words[sizeof(T) / kWordBytes];
  memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __shfl_sync(kWholeWarp, word, lane);
  memcpy(&value, words, sizeof(T));
  return value;
}

// Searches the rows of the teams in `lanes`, which are all on that rung.
template <int Depth>
__device__ void search_teams(const RowSearch& search, Index beam, int index, const SumRow& row, int rung,
                             unsigned lanes) {
  const RowStore& store = search.stage.store;
  TileSummer<Depth> summer(store, beam, rung);
  const int member = lane_index() % kTeamLanes;
  const bool included = (lanes >> lane_index() & 1) != 0;
  const Term term = included && member < row.terms ? search.stage.terms[row.first_term + member] : 0;
  const float white = search.white_variance(beam, row);
  RowNoise noise = search.noise[beam * search.row_count + index];
  const int length = store.span >> rung;
  for (int time = 0; time < length; time += summer.tile) {
    int left_out = summer.left_out(term + time);
    for (int mask = kTeamLanes / 2; mask > 0; mask /= 2)
      left_out += __shfl_xor_sync(kWholeWarp, left_out, mask);
    // Sums the row of each of those teams, and calls `visit` with its first lane.
    const auto for_each_row = [&](unsigned teams, const auto& visit) {
      for (teams &= kTeamLeaders; teams != 0; teams &= teams - 1) {
        const int leader = __ffs(static_cast<int>(teams)) - 1;
        summer.add(term + time, leader, from_lane<int>(leader, row.terms));
        summer.finish(from_lane(leader, left_out));
        visit(leader);
      }
    };

    TileGate gate(noise, white);
    TileTotals own{};
    for_each_row(lanes, [&](int leader) {
      const TileTotals totals = total_tile(summer, from_lane(leader, gate.clip()));
      if (lane_index() - member == leader) own = totals;
    });
    noise = gate.learn(own.distances, own.squares, summer.tile, store.span_index * length + time);

    // Few tiles have a seed, so those are summed again.
    const int threshold = gate.threshold(search.seed_snr);
    for_each_row(lanes & __ballot_sync(kWholeWarp, own.highest > threshold), [&](int leader) {
      const TileGate its_gate = from_lane(leader, gate);
      const int its_threshold = from_lane(leader, threshold);
      const int its_index = from_lane(leader, index);
      std::uint64_t* cells = search.cells + beam * search.cell_count + from_lane(leader, row.cell);
      for (int i = 0; i < 2 * Depth; ++i) {
        const int at = time + summer.time_of(i);
        if (summer.active && summer.sample(i) > its_threshold)
          atomicMax(as_atomic(cells + at / kCellSize), its_gate.key(summer.sample(i), its_index, at));
      }
    });
  }
  if (included && member == 0) search.noise[beam * search.row_count + index] = noise;
}

__global__ void __launch_bounds__(kBlockThreads, 4) search_rows_kernel(RowSearch search) {
  const RowStage& stage = search.stage;
  const WarpPlace place(stage, kSearchedRows);
  const Index index = place.first_row + lane_index() / kTeamLanes;
  const auto held = static_cast<int>(index < stage.row_range.end ? index : stage.row_range.begin);
  const SumRow row = stage.rows[held];
  for (unsigned left = __ballot_sync(kWholeWarp, index == held); left != 0;) {
    const int rung = from_lane<int>(__ffs(static_cast<int>(left)) - 1, row.rung);
    const unsigned lanes = left & __ballot_sync(kWholeWarp, row.rung == rung);
    with_depth(stage.store, rung,
               [&](auto depth) { search_teams<depth.value>(search, place.beam, held, row, rung, lanes); });
    left &= ~lanes;
  }
}

}  // namespace

void GpuPulseKernels::search_rows(const RowSearch& search) {
  launch(target_, blocks_for(target_, search.stage, kSearchedRows), search_rows_kernel, search);
}

}  // namespace beamsift::gpu
