// The CPU's loops for the stages of pipeline/pulse/first_pass/partial_sums.hpp.
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/partial_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "cpu/pulse/batch_summer-inl.hpp"
#include "cpu/pulse/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

// This is kept out of line, since noise does not need it.
HWY_NOINLINE void write_codes(std::span<const std::int16_t> sums, int limit, SumCode* out) {
  for (const std::int16_t sum : sums) *out++ = sum_code(sum, limit);
}

template <class Words>
HWY_INLINE void store_with(Words words, const SumStage& stage, Index beam, const SumBatch& batch) {
  BatchSummer summer(stage, beam, batch);
  const StoredSum* sums = stage.sums + batch.first_sum;
  SumCode* const rings = stage.rings + beam * stage.beam_rings;
  std::array<int, kBatchSums> places;
  for (int i = 0; i < batch.sums; ++i) places[i] = sums[i].ring.place(summer.first_time);

  const auto all = [&](int value) HWY_ATTR { return hn::Set(words, static_cast<std::int16_t>(value)); };
  const int shift = stage.shift;
  const auto scaled = [&](auto total) HWY_ATTR {
    return hn::ShiftRightSame(hn::Add(total, all(1 << shift >> 1)), shift);
  };
  for (int time = 0; time < summer.length; time += summer.section) {
    summer.start_section(time);
    for (int i = 0; i < batch.sums; ++i) {
      summer.prefetch(i);
      SumCode* out = rings + sums[i].ring.start() + BatchSummer::wrapped(sums[i].ring, places[i] + time);
      summer.add(words, i, sums[i].terms, [&](auto even, auto odd, Index at) HWY_ATTR {
        even = scaled(even);
        odd = scaled(odd);
        const auto even_codes = hn::Add(even, all(kLinearSums));
        const auto odd_codes = hn::Add(odd, all(kLinearSums));
        const auto beyond = hn::And(hn::Or(even_codes, odd_codes), all(-2 * kLinearSums));
        if (HWY_LIKELY(hn::AllTrue(words, hn::Eq(beyond, all(0))))) {
          hn::StoreU(hn::Or(even_codes, hn::ShiftLeft<8>(odd_codes)), words,
                     reinterpret_cast<std::int16_t*>(out + at));
          return;
        }
        std::int16_t samples[kLineBytes];
        hn::StoreInterleaved2(even, odd, words, samples);
        write_codes(std::span(samples, 2 * hn::Lanes(words)), stage.limit, out + at);
      });
    }
  }
}

// Returns the noise for the next section. The loop is plain, and the compiler vectorises it.
HWY_INLINE SumNoise learn(NoiseGate& gate, std::span<const std::int16_t> section, Index seen) {
  const NoiseClip clip = gate.clip();
  int distances = 0;
  int squares = 0;
  for (const std::int16_t value : section) {
    const std::int16_t distance = clip.distance(value);
    distances += distance;
    squares += distance * distance;
  }
  return gate.learn(distances, squares, static_cast<int>(section.size()), NoiseGate::remembered(seen));
}

void offer_peak(const SumSearch& search, Index cell, std::uint64_t key) {
  std::uint64_t empty = 0;
  if (!std::atomic_ref(search.cells[cell]).compare_exchange_strong(empty, key))
    return keep_max(search.cells + cell, key);
  search.listed[1 + std::atomic_ref(*search.listed).fetch_add(1)] = static_cast<std::uint32_t>(cell);
}

template <class Words>
HWY_INLINE void search_with(Words words, const SumSearch& search, Index beam, const SumBatch& batch) {
  BatchSummer summer(search.stage, beam, batch);
  SumNoise* const noise = search.noise + beam * search.team_count + batch.first_team;
  const int* const live = search.live + beam * kEighths;
  const float white =
      white_variance(batch.channel_variance, std::reduce(live + batch.first_eighth, live + batch.end_eighth));
  const int stride = batch.scout_stride;
  HWY_ALIGN std::int16_t samples[kMaxSection];

  const auto keep = [&](auto even, auto odd, Index at)
                        HWY_ATTR { hn::StoreInterleaved2(even, odd, words, samples + at); };
  for (int time = 0; time < summer.length; time += summer.section) {
    summer.start_section(time);
    for (int team = 0; batch.team_edges[team] < batch.sums; ++team) {
      const int first = batch.team_edges[team];
      const int end = batch.team_edges[team + 1];
      NoiseGate gate(noise[team], white);
      auto highest = hn::Set(words, kAbsent);
      const int middle = (first + end) / 2;
      const auto look_at = [&](int sum) HWY_ATTR {
        summer.add(words, sum, batch.terms, [&](auto even, auto odd, Index at) HWY_ATTR {
          highest = hn::Max(highest, hn::Max(even, odd));
          if (sum == middle) keep(even, odd, at);
        });
      };
      const auto passes = [&](int limit) HWY_ATTR {
        return !hn::AllFalse(words, hn::Gt(highest, hn::Set(words, static_cast<std::int16_t>(limit))));
      };
      for (int sum = first + (middle - first) % stride; sum < end; sum += stride) {
        summer.prefetch(std::min(sum + stride, end) - 1);
        look_at(sum);
      }
      noise[team] = learn(gate, std::span(samples, summer.section), summer.first_time + time);
      if (!passes(gate.scale().threshold(search.scout_snr()))) continue;
      for (int sum = first + (middle - first + 1) % 2; stride > 1 && sum < end; sum += 2) look_at(sum);
      const int threshold = gate.scale().threshold(search.seed_snr);
      if (!passes(threshold)) continue;
      // Few sections have a peak, so those are summed again, and no sums need be kept.
      for (int sum = first; sum < end; ++sum) {
        summer.add(words, sum, batch.terms, keep);
        for (int at = 0; at < summer.section; ++at) {
          if (samples[at] <= threshold) continue;
          offer_peak(search, search.cell_of(beam, batch, sum, time + at),
                     gate.scale().key(samples[at], batch.first_sum + sum, time + at));
        }
      }
    }
  }
}

// Calls `visit` with the widest vectors that the batch's sections fill.
template <class Visitor>
HWY_INLINE void with_vectors(const SumStage& stage, const SumBatch& batch, const Visitor& visit) {
  if (section_length(stage.chunk, batch.level) >= kLineBytes) return visit(kWords);
  visit(hn::CappedTag<std::int16_t, kCellSize / 2>{});
}

HWY_FLATTEN void store_batch(const SumStage& stage, Index beam, const SumBatch& batch) {
  with_vectors(stage, batch, [&](auto words) HWY_ATTR { store_with(words, stage, beam, batch); });
}

HWY_FLATTEN void search_batch(const SumSearch& search, Index beam, const SumBatch& batch) {
  with_vectors(search.stage, batch, [&](auto words) HWY_ATTR { search_with(words, search, beam, batch); });
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {
namespace {

template <class Arguments, class Body>
void for_each_batch(ThreadPool& pool, const SumStage& stage, const Arguments& arguments, Body body) {
  pool.for_each(stage.beams * stage.batch_count, 8, [&](Index item) {
    const SumBatch& batch = stage.batches[item % stage.batch_count];
    if (!stage.spent(batch)) body(arguments, item / stage.batch_count, batch);
  });
}

}  // namespace

HWY_EXPORT(store_batch);
HWY_EXPORT(search_batch);

void CpuPulseKernels::store_sums(const SumStage& stage) {
  for_each_batch(pool_, stage, stage, HWY_DYNAMIC_DISPATCH(store_batch));
}

std::vector<Survivor> CpuPulseKernels::search_sums(const SumSearch& search) {
  for_each_batch(pool_, search.stage, search, HWY_DYNAMIC_DISPATCH(search_batch));
  std::vector<Survivor> peaks;
  for (const std::uint32_t cell : std::span(search.listed + 1, std::exchange(*search.listed, 0)))
    peaks.push_back({cell, std::exchange(search.cells[cell], 0)});
  return peaks;
}

}  // namespace beamsift::cpu
#endif
