// The CPU's loops for pipeline/pulse/first_pass/partial_sums.hpp and pipeline/pulse/history.hpp. In every
// loop, the lanes of a vector hold consecutive samples of one time series.
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/dedispersion.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>
#include <vector>

#include "cpu/pulse/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Section = std::array<std::int16_t, kMaxSection>;

// A vector has at most 16 samples, because the shortest section has that many.
constexpr hn::CappedTag<std::int16_t, 16> kWords;
HWY_INLINE Index lanes() { return static_cast<Index>(hn::Lanes(kWords)); }

// The partial sums are too many and too short for the processor's own prefetcher to follow.
HWY_INLINE void prefetch_section(const std::int16_t* samples, int section) {
  constexpr int kLineWords = 32;
  for (int i = 0; i <= section; i += kLineWords) __builtin_prefetch(samples + i);
}

// Called once a partial sum has its chunk of `length` samples. Copies the carried samples in before the
// chunk, and then saves the newest samples for the next.
HWY_INLINE void carry_over(const SumStore& store, Index beam, SumPlace place, int length) {
  std::int16_t* partial = store.of(beam) + place.offset;
  std::int16_t* kept = store.carried_of(beam) + place.carried_offset;
  std::copy_n(kept, place.carried, partial);
  std::copy_n(partial + length, place.carried, kept);
}

// Does one level of one channel, in plain loops that the compiler vectorises.
HWY_INLINE void downsample_level(const ChunkDownsampling& job, Index beam, int level, Index channel,
                                 std::int16_t* HWY_RESTRICT sums) {
  const History& history = job.history;
  const Index length = history.chunk >> level;
  const std::int16_t* HWY_RESTRICT now = job.samples(beam, level, channel);
  std::int16_t* edge = job.edge(beam, level, channel);
  for (Index i = 2; i < length; ++i) sums[i] = boxcar(level, now[i - 2], now[i - 1], now[i]);
  sums[0] = boxcar(level, edge[0], edge[1], now[0]);
  sums[1] = boxcar(level, edge[1], now[0], now[1]);
  std::copy_n(now + length - 2, 2, edge);
  Code* HWY_RESTRICT codes = history.ring(beam, level, channel) + history.newest_chunk(level);
  for (Index i = 0; i < length; ++i) codes[i] = encode(now[i]);
  if (level + 1 == history.level_count) return;
  std::int16_t* HWY_RESTRICT merged = job.samples(beam, level + 1, channel);
  for (Index i = 0; i < length / 2; ++i) merged[i] = merge_pair(now[2 * i], now[2 * i + 1]);
}

void downsample_channel(const ChunkDownsampling& job, Index item) {
  const History& history = job.history;
  const Index beam = item / history.channels;
  const Index channel = item % history.channels;
  for (int level = job.first_level; level < history.level_count; ++level) {
    const SumPlace place = job.channel_places[Index{level} * history.channels + channel];
    std::int16_t* sums = job.store.of(beam) + place.start();
    if (job.past_end()) {
      std::fill_n(sums, history.chunk >> level, 0);
    } else {
      downsample_level(job, beam, level, channel, sums);
    }
    carry_over(job.store, beam, place, history.chunk >> level);
  }
}

// Adds up one partial sum's terms, a section at a time, into `sums`. Four vectors are in flight where they
// fit.
class SectionSummer {
 public:
  SectionSummer(const SumStage& stage, Index beam, const PartialSum& partial)
      : section(section_length(stage.store.chunk, partial.level)),
        samples_(stage.store.of(beam)),
        terms_(stage.terms + partial.first_term),
        count_(partial.terms) {}

  void sum_section(int first) {
    std::array<const std::int16_t*, kMaxTerms> sources;
    for (int i = 0; i < count_; ++i) {
      sources[i] = samples_ + terms_[i] + first;
      if (section == kMaxSection) prefetch_section(sources[i] + section, section);
    }

    Index time = 0;
    for (; time + 4 * lanes() <= section; time += 4 * lanes()) {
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
    for (; time < section; time += lanes()) {
      auto sum = hn::Zero(kWords);
      for (int i = 0; i < count_; ++i) sum = hn::Add(sum, hn::LoadU(kWords, sources[i] + time));
      hn::StoreU(sum, kWords, &sums[time]);
    }
  }

  int section;
  Section sums;

 private:
  const std::int16_t* samples_;
  const Term* terms_;
  int count_;
};

void store_sum(const SumStage& stage, Index beam, Index index) {
  const PartialSum partial = stage.partials[index];
  SectionSummer summer(stage, beam, partial);

  // The clamps leave room for the rounding.
  const auto half = hn::Set(kWords, static_cast<std::int16_t>(1 << stage.shift >> 1));
  const auto high = hn::Set(kWords, static_cast<std::int16_t>(stage.limit));
  const int length = stage.store.chunk >> partial.level;
  std::int16_t* out = stage.store.of(beam) + partial.place.start();
  for (int time = 0; time < length; time += summer.section) {
    summer.sum_section(time);
    for (Index i = 0; i < summer.section; i += lanes()) {
      const auto scaled = hn::ShiftRightSame(hn::Add(hn::LoadU(kWords, &summer.sums[i]), half), stage.shift);
      hn::StoreU(hn::Min(hn::Max(scaled, hn::Neg(high)), high), kWords, out + time + i);
    }
  }
  carry_over(stage.store, beam, partial.place, length);
}

void search_sum(const SumSearch& search, Index beam, Index index) {
  const SumStore& store = search.stage.store;
  const PartialSum partial = search.stage.partials[index];
  SectionSummer summer(search.stage, beam, partial);
  const float white = search.white_variance(beam, partial);
  SumNoise& noise = search.noise[beam * search.partial_count + index];
  const int length = store.chunk >> partial.level;
  for (int time = 0; time < length; time += summer.section) {
    summer.sum_section(time);
    NoiseGate gate(noise, white);
    const NoiseClip clip = gate.clip();
    int sum = 0;
    int squares = 0;
    std::int16_t highest = kAbsent;
    for (int i = 0; i < summer.section; ++i) {
      const std::int16_t value = summer.sums[i];
      const std::int16_t distance = clip.distance(value);
      sum += distance;
      squares += distance * distance;
      highest = std::max(highest, value);
    }
    noise = gate.learn(sum, squares, summer.section, store.chunk_index * length + time);
    const int threshold = gate.threshold(search.seed_snr);
    for (int i = 0; highest > threshold && i < summer.section; ++i) {
      if (summer.sums[i] <= threshold) continue;
      keep_max(search.cells + beam * search.cell_count + partial.cell + (time + i) / kCellSize,
               gate.key(summer.sums[i], index, time + i));
    }
  }
}

// A plain loop, which the compiler vectorises for each instruction set.
HWY_INLINE void add_samples(const Code* HWY_RESTRICT samples, Index size, int* HWY_RESTRICT sums,
                            int* HWY_RESTRICT counts) {
  for (Index i = 0; i < size; ++i) {
    sums[i] += value_of(samples[i]);
    counts[i] += samples[i] == kAbsentCode ? 0 : 1;
  }
}

// Sums all of one request. A channel's samples are consecutive in its ring, but may wrap round once.
void sum_request(const SeriesSums& series, Index item) {
  const SeriesRequest& request = series.requests[item];
  const History& history = series.history;
  const Index size = round_up(request.length, kSeriesSection);
  const Index length = history.levels[request.level].length;
  const Range held = history.held(request.level);
  const Index lap = held.begin / length * length;
  std::vector<int> sums(size);
  std::vector<int> counts(size);
  for (int channel = request.begin; channel < request.end; ++channel) {
    const Index first = request.first + series.channel_delay(request, channel);
    const Range times = Range{first, first + size}.within(held);
    for (const Index start : {lap, lap + length}) {
      const Range piece = times.within({start, start + length});
      if (piece.empty()) continue;
      add_samples(history.ring(request.beam, request.level, channel) + (piece.begin - start), piece.size(),
                  &sums[piece.begin - first], &counts[piece.begin - first]);
    }
  }
  for (Index i = 0; i < size; ++i)
    series.samples[series.offsets[item] * kSeriesSection + i] = {sums[i], counts[i]};
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {
namespace {

template <class Arguments, class Body>
void for_each_sum(ThreadPool& pool, const SumStage& stage, const Arguments& arguments, Body body) {
  const Index partials = stage.range.size();
  pool.for_each(stage.store.beams * partials, 128,
                [&](Index item) { body(arguments, item / partials, stage.range.begin + item % partials); });
}

}  // namespace

HWY_EXPORT(downsample_channel);
HWY_EXPORT(store_sum);
HWY_EXPORT(search_sum);
HWY_EXPORT(sum_request);

void CpuPulseKernels::downsample(const ChunkDownsampling& job) {
  pool_.for_each(Index{job.store.beams} * job.history.channels, 32, [&](Index item) {
    HWY_DYNAMIC_DISPATCH(downsample_channel)(job, item);
  });
}

void CpuPulseKernels::store_sums(const SumStage& stage) {
  for_each_sum(pool_, stage, stage, HWY_DYNAMIC_DISPATCH(store_sum));
}

void CpuPulseKernels::search_sums(const SumSearch& search) {
  for_each_sum(pool_, search.stage, search, HWY_DYNAMIC_DISPATCH(search_sum));
}

void CpuPulseKernels::sum_series(const SeriesSums& sums) {
  pool_.for_each(sums.request_count, 4, [&](Index item) { HWY_DYNAMIC_DISPATCH(sum_request)(sums, item); });
}

void CpuPulseKernels::erase(const Erasures& erasures) {
  const Index channels = erasures.history.channels;
  pool_.for_each(erasures.history.beams * channels, 256, [&](Index item) {
    erasures.apply(item / channels, static_cast<int>(item % channels), 0, 1, [] {});
  });
}

}  // namespace beamsift::cpu
#endif
