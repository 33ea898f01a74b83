// The CPU's loops for pipeline/pulse/first_pass/partial_sums.hpp. In every loop, the lanes of a vector hold
// consecutive samples of one time series.
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/dedispersion.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>
#include <span>
#include <utility>
#include <vector>

#include "cpu/pulse/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// No vector has more samples than this, which fill one cache line.
constexpr int kMostLanes = 32;
constexpr hn::CappedTag<std::int16_t, kMostLanes> kWidest;

// Takes one channel of one beam through all the levels, in plain loops that the compiler vectorises.
void downsample_channels(const ChunkDownsampling& job, Range items) {
  const History& history = job.history;
  std::vector<std::int16_t> coarser(history.chunk);
  std::vector<int> starts(history.level_count);
  for (int level = 0; level < history.level_count; ++level) starts[level] = history.newest_chunk(level);
  for (Index item = items.begin; item < items.end; ++item) {
    const Index beam = item / history.channels;
    const Index channel = item % history.channels;
    const std::int16_t* finer = job.cleaned.row(beam, channel);
    std::int16_t* next = coarser.data();
    for (int level = 0; level < history.level_count; ++level) {
      const Index length = history.chunk >> level;
      const std::int16_t* HWY_RESTRICT now = finer;
      Code* HWY_RESTRICT codes = history.ring(beam, level, channel) + starts[level];
      std::int16_t* HWY_RESTRICT merged = next;
      for (Index i = 0; i < length; ++i) codes[i] = encode(now[i]);
      for (Index i = 0; i < length / 2; ++i) merged[i] = merge_pair(now[2 * i], now[2 * i + 1]);
      finer = std::exchange(next, next + length / 2);
    }
  }
}

// sum_value() of some codes. The vectors may read and write past the end.
HWY_INLINE void decode_sums(const SumCode* codes, Index count, std::int16_t* out) {
  const hn::Rebind<SumCode, decltype(kWidest)> bytes;
  for (Index i = 0; i < count; i += static_cast<Index>(hn::Lanes(kWidest))) {
    const auto code = hn::PromoteTo(kWidest, hn::LoadU(bytes, codes + i));
    const auto linear =
        hn::Min(hn::Max(code, hn::Set(kWidest, -kLinearSums)), hn::Set(kWidest, kLinearSums - 1));
    hn::StoreU(hn::Add(linear, hn::ShiftLeft<kCoarseShift>(hn::Sub(code, linear))), kWidest, out + i);
  }
}

// value_of() of some of the history's codes, without its last kInputShift bits. That is
// (16 + mantissa) * 2^exponent - 16, with the code's sign. The vectors may read and write past the end.
HWY_INLINE void decode_channel(const Code* codes, Index count, std::int16_t* out) {
  static_assert(kCodeBias >> kInputShift == 16 && kCodeShift == 23 - 4);
  const hn::Rebind<Code, decltype(kWidest)> bytes;
  const auto sixteen = hn::Set(kWidest, 16);
  for (Index i = 0; i < count; i += static_cast<Index>(hn::Lanes(kWidest))) {
    const auto code = hn::PromoteTo(kWidest, hn::LoadU(bytes, codes + i));
    const auto size = hn::Abs(code);
    auto scaled = hn::Or(hn::And(size, hn::Set(kWidest, 15)), sixteen);
    scaled = hn::IfThenElse(hn::TestBit(size, sixteen), hn::ShiftLeft<1>(scaled), scaled);
    scaled = hn::IfThenElse(hn::TestBit(size, hn::Set(kWidest, 32)), hn::ShiftLeft<2>(scaled), scaled);
    scaled = hn::IfThenElse(hn::TestBit(size, hn::Set(kWidest, 64)), hn::ShiftLeft<4>(scaled), scaled);
    const auto negative = hn::Lt(code, hn::Zero(kWidest));
    hn::StoreU(hn::IfThenElse(negative, hn::Sub(sixteen, scaled), hn::Sub(scaled, sixteen)), kWidest,
               out + i);
  }
}

// Adds up the terms of a batch's sums. For each section in order, call start_section(), and then add().
class BatchSummer {
 public:
  HWY_INLINE BatchSummer(const SumStage& stage, Index beam, const SumBatch& batch)
      : length(stage.history.chunk >> batch.level),
        section(section_length(stage.history.chunk, batch.level)),
        first_time(stage.first_spectrum >> batch.level),
        batch_(batch),
        stretches_(stage.stretches + batch.first_stretch),
        sources_(stage.sources(beam, batch)),
        end_(stage.history.end >> batch.level),
        pitch_(static_cast<int>(round_up(section + batch.spread, kMostLanes))) {
    const Term* terms = stage.terms + batch.first_term;
    for (int i = 0; i < batch.sums * batch.terms; ++i)
      starts_[i] = static_cast<std::uint16_t>(terms[i].start(pitch_));
    for (int i = 0; !batch.reads_channels && i < batch.stretches; ++i) {
      places_[i] = stretches_[i].ring.place(first_time - stretches_[i].back);
      prefetch(stretches_[i].ring, places_[i], section + stretches_[i].spread);
    }
  }

  // `time` counts from the start of the chunk.
  HWY_INLINE void start_section(int time) {
    for (Index i = 0; i < batch_.stretches; ++i) {
      const Stretch& stretch = stretches_[i];
      std::int16_t* out = samples_ + i * pitch_;
      const int count = section + stretch.spread;
      if (batch_.reads_channels) {
        write_boxcars(stretch.ring, Range{0, count}.shifted(first_time + time - stretch.back), out);
        continue;
      }
      const int place = wrapped(stretch.ring, places_[i] + time);
      const int ahead = std::min(count, stretch.ring.length - place);
      decode_sums(sources_ + stretch.ring.start() + place, ahead, out);
      if (ahead < count) decode_sums(sources_ + stretch.ring.start(), count - ahead, out + ahead);
      if (time + section < length) prefetch(stretch.ring, wrapped(stretch.ring, place + count), section);
    }
  }

  // Calls `visit` with each vector of the section of one of the batch's sums, which has `count` terms, and
  // with the vector's time in the section. Eight vectors are in flight where they fit.
  template <class Tag, class Visitor>
  HWY_INLINE void add(Tag words, Index sum, int count, const Visitor& visit) const {
    const auto lanes = static_cast<Index>(hn::Lanes(words));
    const auto starts = std::span(starts_ + sum * batch_.terms, count);
    Index time = 0;
    for (; time + 8 * lanes <= section; time += 8 * lanes) {
      auto a = hn::Zero(words), b = a, c = a, d = a, e = a, f = a, g = a,
           h = a;  // NOLINT(*-isolate-declaration)
      for (const std::uint16_t start : starts) {
        const std::int16_t* source = samples_ + start + time;
        a = hn::Add(a, hn::LoadU(words, source));
        b = hn::Add(b, hn::LoadU(words, source + lanes));
        c = hn::Add(c, hn::LoadU(words, source + 2 * lanes));
        d = hn::Add(d, hn::LoadU(words, source + 3 * lanes));
        e = hn::Add(e, hn::LoadU(words, source + 4 * lanes));
        f = hn::Add(f, hn::LoadU(words, source + 5 * lanes));
        g = hn::Add(g, hn::LoadU(words, source + 6 * lanes));
        h = hn::Add(h, hn::LoadU(words, source + 7 * lanes));
      }
      visit(a, time);
      visit(b, time + lanes);
      visit(c, time + 2 * lanes);
      visit(d, time + 3 * lanes);
      visit(e, time + 4 * lanes);
      visit(f, time + 5 * lanes);
      visit(g, time + 6 * lanes);
      visit(h, time + 7 * lanes);
    }
    for (; time < section; time += lanes) {
      auto total = hn::Zero(words);
      for (const std::uint16_t start : starts)
        total = hn::Add(total, hn::LoadU(words, samples_ + start + time));
      visit(total, time);
    }
  }

  static int wrapped(SumRing ring, int place) { return place < ring.length ? place : place - ring.length; }

  int length;  // of the chunk, in the level's samples
  int section;
  Index first_time;

 private:
  // The rings are too many and too short for the processor's own prefetcher to follow.
  HWY_INLINE void prefetch(SumRing ring, int place, int count) const {
    constexpr int kLineBytes = 64;
    for (int i = 0; i < count + kLineBytes / 2; i += kLineBytes)
      __builtin_prefetch(sources_ + ring.start() + wrapped(ring, place + i), 0, 2);
  }

  HWY_INLINE void write_boxcars(SumRing ring, Range times, std::int16_t* out) const {
    HWY_ALIGN std::int16_t padded[kMaxSection + Term::kMostSpread + 3 * kMostLanes];
    std::int16_t* const values = padded + kMostLanes;
    const Range needed{times.begin - 2, times.end};
    const Range held = needed.within({std::max<Index>(0, end_ - ring.length), end_});
    if (held != needed) std::fill_n(values - 2, needed.size() + kMostLanes, 0);
    if (!held.empty()) {
      const int place = ring.place(held.begin);
      const Index ahead = std::min<Index>(held.size(), ring.length - place);
      decode_channel(sources_ + ring.start() + place, ahead, values + (held.begin - times.begin));
      decode_channel(sources_ + ring.start(), held.size() - ahead,
                     values + (held.begin + ahead - times.begin));
      prefetch(ring, wrapped(ring, place + static_cast<int>(held.size())), section);
    }
    const auto limit = hn::Set(kWidest, kBoxcarLimit);
    const Index count = std::clamp<Index>(end_ - times.begin, 0, times.size());
    for (Index i = 0; i < count; i += static_cast<Index>(hn::Lanes(kWidest))) {
      auto sum = hn::Add(hn::Load(kWidest, values + i), hn::LoadU(kWidest, values + i - 1));
      if (boxcar_of(batch_.level) > 2) sum = hn::Add(sum, hn::LoadU(kWidest, values + i - 2));
      hn::Store(hn::Min(hn::Max(sum, hn::Neg(limit)), limit), kWidest, out + i);
    }
    std::fill(out + count, out + times.size(), 0);
  }

  const SumBatch& batch_;
  const Stretch* stretches_;
  const std::int8_t* sources_;
  Index end_;  // of the history
  int pitch_;
  alignas(64) std::int16_t samples_[2 * kBatchWords + (kBatchStretches + 1) * kMostLanes];
  std::uint16_t starts_[kBatchSums * kMaxTerms];
  int places_[kBatchStretches];  // in the rings, at the start of the chunk
};

template <class Tag>
HWY_INLINE void store_with(Tag words, const SumStage& stage, Index beam, const SumBatch& batch) {
  BatchSummer summer(stage, beam, batch);
  const StoredSum* sums = stage.sums + batch.first_sum;
  SumCode* const rings = stage.rings + beam * stage.beam_rings;
  std::array<int, kBatchSums> places;
  for (int i = 0; i < batch.sums; ++i) places[i] = sums[i].ring.place(summer.first_time);
  const hn::Rebind<SumCode, Tag> bytes;
  const int shift = stage.shift;
  const auto half = hn::Set(words, static_cast<std::int16_t>(1 << shift >> 1));
  for (int time = 0; time < summer.length; time += summer.section) {
    summer.start_section(time);
    for (int i = 0; i < batch.sums; ++i) {
      const SumRing ring = sums[i].ring;
      SumCode* out = rings + ring.start() + BatchSummer::wrapped(ring, places[i] + time);
      summer.add(words, i, sums[i].terms, [&](auto total, Index at) HWY_ATTR {
        // This is sum_code(). DemoteTo() saturates.
        const auto sum = hn::ShiftRightSame(hn::Add(total, half), shift);
        const auto linear =
            hn::Min(hn::Max(sum, hn::Set(words, -kLinearSums)), hn::Set(words, kLinearSums - 1));
        const auto beyond = hn::Add(hn::Sub(sum, linear), hn::Set(words, kCoarseStep / 2));
        hn::StoreU(hn::DemoteTo(bytes, hn::Add(linear, hn::ShiftRight<kCoarseShift>(beyond))), bytes,
                   out + at);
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
  return gate.learn(distances, squares, static_cast<int>(section.size()), seen);
}

void offer_peak(const SumSearch& search, Index cell, std::uint64_t key) {
  std::uint64_t empty = 0;
  if (!std::atomic_ref(search.cells[cell]).compare_exchange_strong(empty, key))
    return keep_max(search.cells + cell, key);
  search.peaks[1 + std::atomic_ref(search.peaks->index).fetch_add(1)].index = cell;
}

template <class Tag>
HWY_INLINE void search_with(Tag words, const SumSearch& search, Index beam, const SumBatch& batch) {
  BatchSummer summer(search.stage, beam, batch);
  SumNoise* const noise = search.noise + beam * search.team_count + batch.first_team;
  const float white = search.white_variance(beam, batch);
  HWY_ALIGN std::int16_t samples[kMaxSection];
  const auto keep = [&](auto total, Index at) HWY_ATTR { hn::Store(total, words, samples + at); };
  for (int time = 0; time < summer.length; time += summer.section) {
    summer.start_section(time);
    for (int first = 0; first < batch.sums; first += kTeamSums) {
      const int end = std::min(batch.sums, first + kTeamSums);
      NoiseGate gate(noise[first / kTeamSums], white);
      auto highest = hn::Set(words, kAbsent);
      for (int sum = first; sum < end; ++sum) {
        summer.add(words, sum, batch.terms, [&](auto total, Index at) HWY_ATTR {
          highest = hn::Max(highest, total);
          if (sum == (first + end) / 2) keep(total, at);
        });
      }
      noise[first / kTeamSums] = learn(gate, std::span(samples, summer.section), summer.first_time + time);
      const int threshold = gate.threshold(search.seed_snr);
      if (hn::AllFalse(words, hn::Gt(highest, hn::Set(words, static_cast<std::int16_t>(threshold)))))
        continue;
      // Few sections have a peak, so those are summed again, and no sums need be kept.
      for (int sum = first; sum < end; ++sum) {
        summer.add(words, sum, batch.terms, keep);
        for (int at = 0; at < summer.section; ++at) {
          if (samples[at] <= threshold) continue;
          offer_peak(search, search.cell_of(beam, batch, sum, time + at),
                     gate.key(samples[at], batch.first_sum + sum, time + at));
        }
      }
    }
  }
}

// Calls `visit` with the widest vectors that the batch's sections fill.
template <class Visitor>
HWY_INLINE void with_vectors(const SumStage& stage, const SumBatch& batch, const Visitor& visit) {
  if (section_length(stage.history.chunk, batch.level) >= kMostLanes) return visit(kWidest);
  visit(hn::CappedTag<std::int16_t, kCellSize>{});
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
  pool.for_each(stage.history.beams * stage.batch_count, 8, [&](Index item) {
    const SumBatch& batch = stage.batches[item % stage.batch_count];
    if (!stage.spent(batch)) body(arguments, item / stage.batch_count, batch);
  });
}

}  // namespace

HWY_EXPORT(downsample_channels);
HWY_EXPORT(store_batch);
HWY_EXPORT(search_batch);

void CpuPulseKernels::downsample(const ChunkDownsampling& job) {
  pool_.for_ranges(Index{job.history.beams} * job.history.channels, 32, [&](Range items) {
    HWY_DYNAMIC_DISPATCH(downsample_channels)(job, items);
  });
}

void CpuPulseKernels::store_sums(const SumStage& stage) {
  for_each_batch(pool_, stage, stage, HWY_DYNAMIC_DISPATCH(store_batch));
}

void CpuPulseKernels::search_sums(const SumSearch& search) {
  for_each_batch(pool_, search.stage, search, HWY_DYNAMIC_DISPATCH(search_batch));
  for (Survivor& peak : std::span(search.peaks + 1, search.peaks->index))
    peak.key = std::exchange(search.cells[peak.index], 0);
}

}  // namespace beamsift::cpu
#endif
