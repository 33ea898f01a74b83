// The CPU's loops for pipeline/pulse/first_pass/partial_sums.hpp. In every
// loop, the lanes of a vector hold consecutive samples of one time series.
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

// Calls `visit` with the length of a level's sections, as a type.
template <class Visitor>
HWY_INLINE void with_section(int chunk, int level, const Visitor& visit) {
  static_assert(kMaxSection == 256 && kSumAlignment == 16);
  switch (section_length(chunk, level)) {
    case 256:
      return visit(std::integral_constant<int, 256>{});
    case 128:
      return visit(std::integral_constant<int, 128>{});
    case 64:
      return visit(std::integral_constant<int, 64>{});
    case 32:
      return visit(std::integral_constant<int, 32>{});
    default:
      return visit(std::integral_constant<int, 16>{});
  }
}

// Called once a partial sum has its chunk, at `chunk`. A ring repeats its first section. Any other sum copies
// its carried samples in before the chunk, and then saves the newest samples for the next.
HWY_INLINE void carry_over(const SumStore& store, Index beam, SumPlace place, int level, SumCursor chunk) {
  if (chunk.starts_ring())
    std::copy_n(chunk.samples, section_length(store.chunk, level), chunk.samples + chunk.ring);
  std::int16_t* kept = store.carried_of(beam) + place.carried_offset;
  std::copy_n(kept, place.carried, chunk.samples - place.carried);
  std::copy_n(chunk.samples - place.carried + (store.chunk >> level), place.carried, kept);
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
    const SumCursor chunk = job.store.cursor(beam, place.start, level);
    if (job.past_end()) {
      std::fill_n(chunk.samples, history.chunk >> level, 0);
    } else {
      downsample_level(job, beam, level, channel, chunk.samples);
    }
    carry_over(job.store, beam, place, level, chunk);
  }
}

// The partial sums are too many and too short for the processor's own prefetcher to follow. This asks for a
// term's whole chunk at once, unless an earlier sum has read much the same samples.
class TermFetcher {
 public:
  HWY_INLINE void fetch(SumCursor term, int length) {
    constexpr int kLineWords = 32;
    const std::uintptr_t block = reinterpret_cast<std::uintptr_t>(term.samples) / kMaxSection;
    if (std::exchange(seen_[block % kRemembered], block) == block) return;
    for (int i = 0; i <= length; i += kLineWords)
      __builtin_prefetch(term.samples + (i < term.left ? i : i - term.ring), 0, 2);
  }

 private:
  static constexpr std::size_t kRemembered = 1021;  // a prime, as the sums lie at regular distances
  std::array<std::uintptr_t, kRemembered> seen_{};
};

// Adds up one partial sum's terms, in sections of that many samples.
template <int Section>
class SectionSummer {
 public:
  static constexpr hn::CappedTag<std::int16_t, Section> kWords{};

  HWY_INLINE void start(const SumStage& stage, Index beam, const PartialSum& partial, TermFetcher& fetcher) {
    count_ = partial.terms;
    for (int i = 0; i < count_; ++i) {
      terms_[i] = stage.store.cursor(beam, stage.terms[partial.first_term + i], partial.level);
      fetcher.fetch(terms_[i], stage.store.chunk >> partial.level);
    }
  }

  // Calls `visit` with each vector of the next section, and its place there. Four are in flight where they
  // fit.
  template <class Visitor>
  HWY_INLINE void next(const Visitor& visit) {
    const auto lanes = static_cast<Index>(hn::Lanes(kWords));
    Index time = 0;
    for (; time + 4 * lanes <= Section; time += 4 * lanes) {
      auto a = hn::Zero(kWords);
      auto b = a;
      auto c = a;
      auto d = a;
      for (int i = 0; i < count_; ++i) {
        const std::int16_t* source = terms_[i].samples + time;
        a = hn::Add(a, hn::LoadU(kWords, source));
        b = hn::Add(b, hn::LoadU(kWords, source + lanes));
        c = hn::Add(c, hn::LoadU(kWords, source + 2 * lanes));
        d = hn::Add(d, hn::LoadU(kWords, source + 3 * lanes));
      }
      visit(a, time);
      visit(b, time + lanes);
      visit(c, time + 2 * lanes);
      visit(d, time + 3 * lanes);
    }
    for (; time < Section; time += lanes) {
      auto sum = hn::Zero(kWords);
      for (int i = 0; i < count_; ++i) sum = hn::Add(sum, hn::LoadU(kWords, terms_[i].samples + time));
      visit(sum, time);
    }
    for (int i = 0; i < count_; ++i) terms_[i].advance(Section);
  }

 private:
  std::array<SumCursor, kMaxTerms> terms_;
  int count_;
};

template <int Section>
HWY_INLINE void store_sum(const SumStage& stage, Index beam, const PartialSum& partial,
                          TermFetcher& fetcher) {
  SectionSummer<Section> summer;
  summer.start(stage, beam, partial, fetcher);
  constexpr auto kWords = SectionSummer<Section>::kWords;
  // The clamps leave room for the rounding.
  const auto half = hn::Set(kWords, static_cast<std::int16_t>(1 << stage.shift >> 1));
  const auto high = hn::Set(kWords, static_cast<std::int16_t>(stage.limit));
  const int shift = stage.shift;
  const SumCursor chunk = stage.store.cursor(beam, partial.place.start, partial.level);
  std::int16_t* const end = chunk.samples + (stage.store.chunk >> partial.level);
  for (std::int16_t* out = chunk.samples; out < end; out += Section) {
    summer.next([&](auto sums, Index time) HWY_ATTR {
      const auto scaled = hn::ShiftRightSame(hn::Add(sums, half), shift);
      hn::StoreU(hn::Min(hn::Max(scaled, hn::Neg(high)), high), kWords, out + time);
    });
  }
  carry_over(stage.store, beam, partial.place, partial.level, chunk);
}

HWY_FLATTEN void store_some_sums(const SumStage& stage, Index beam, Range partials) {
  TermFetcher fetcher;
  for (const PartialSum& partial : std::span(stage.partials + partials.begin, partials.size())) {
    with_section(stage.store.chunk, partial.level,
                 [&](auto section) HWY_ATTR { store_sum<section.value>(stage, beam, partial, fetcher); });
  }
}

// A plain loop, which the compiler vectorises.
template <int Section>
HWY_INLINE SectionTotals total_section(const std::int16_t (&sums)[Section], NoiseClip clip) {
  int distances = 0;
  int squares = 0;
  std::int16_t highest = kAbsent;
  for (const std::int16_t value : sums) {
    const std::int16_t distance = clip.distance(value);
    distances += distance;
    squares += distance * distance;
    highest = std::max(highest, value);
  }
  return {distances, squares, highest};
}

// Neighbours in DM share most of their terms, and one sum's noise must wait for its last section. So this
// many sums are searched together, a section of each in turn.
constexpr Index kSumsTogether = 16;

// Searches up to kSumsTogether sums of one level.
template <int Section>
HWY_INLINE void search_together(const SumSearch& search, Index beam, std::span<const int> indices,
                                TermFetcher& fetcher) {
  const SumStage& stage = search.stage;
  const Index count = std::ssize(indices);
  SumNoise* const noise = search.noise + beam * search.partial_count;
  SectionSummer<Section> summers[kSumsTogether];
  float whites[kSumsTogether];
  for (Index i = 0; i < count; ++i) {
    summers[i].start(stage, beam, stage.partials[indices[i]], fetcher);
    whites[i] = search.white_variance(beam, stage.partials[indices[i]]);
  }
  const int length = stage.store.chunk >> stage.partials[indices.front()].level;
  for (int time = 0; time < length; time += Section) {
    NoiseGate gates[kSumsTogether];
    for (Index i = 0; i < count; ++i) gates[i] = NoiseGate(noise[indices[i]], whites[i]);
    HWY_ALIGN std::int16_t sums[kSumsTogether][Section];
    SectionTotals totals[kSumsTogether];
    for (Index i = 0; i < count; ++i) {
      summers[i].next([&](auto vector, Index at)
                          HWY_ATTR { hn::Store(vector, summers[i].kWords, sums[i] + at); });
      totals[i] = total_section(sums[i], gates[i].clip());
    }
    for (Index i = 0; i < count; ++i) {
      noise[indices[i]] = gates[i].learn(totals[i].distances, totals[i].squares, Section,
                                         stage.store.chunk_index * length + time);
      const int threshold = gates[i].threshold(search.seed_snr);
      for (int at = 0; totals[i].highest > threshold && at < Section; ++at) {
        if (sums[i][at] <= threshold) continue;
        keep_max(search.cells + beam * search.cell_count + stage.partials[indices[i]].cell +
                     (time + at) / kCellSize,
                 gates[i].key(sums[i][at], indices[i], time + at));
      }
    }
  }
}

// `places` are in SumSearch::by_delay.
HWY_FLATTEN void search_some_sums(const SumSearch& search, Index beam, Range places) {
  TermFetcher fetcher;
  const PartialSum* partials = search.stage.partials;
  for (std::span rest(search.by_delay + places.begin, places.size()); !rest.empty();) {
    // The tables are read out of order, so their next entries are asked for early.
    for (Index i = 0; i < kSumsTogether && i + 2 * kSumsTogether < std::ssize(rest); ++i) {
      __builtin_prefetch(partials + rest[i + 2 * kSumsTogether]);
      __builtin_prefetch(search.noise + beam * search.partial_count + rest[i + kSumsTogether]);
      const Term* terms = search.stage.terms + partials[rest[i + kSumsTogether]].first_term;
      __builtin_prefetch(terms);
      __builtin_prefetch(terms + kEighths / 2);
    }
    const int level = partials[rest.front()].level;
    auto together = rest.first(std::min<std::size_t>(rest.size(), kSumsTogether));
    while (partials[together.back()].level != level) together = together.first(together.size() - 1);
    with_section(search.stage.store.chunk, level, [&](auto section) HWY_ATTR {
      search_together<section.value>(search, beam, together, fetcher);
    });
    rest = rest.subspan(together.size());
  }
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {
namespace {

template <class Arguments, class Body>
void for_each_sum(ThreadPool& pool, const SumStage& stage, const Arguments& arguments, Body body) {
  constexpr Index kTaskSums = 512;
  const Index tasks = ceil_div(stage.range.size(), kTaskSums);
  pool.for_each(stage.store.beams * tasks, 1, [&](Index task) {
    const Index first = stage.range.begin + task % tasks * kTaskSums;
    body(arguments, task / tasks, Range{first, first + kTaskSums}.within(stage.range));
  });
}

}  // namespace

HWY_EXPORT(downsample_channel);
HWY_EXPORT(store_some_sums);
HWY_EXPORT(search_some_sums);

void CpuPulseKernels::downsample(const ChunkDownsampling& job) {
  pool_.for_each(Index{job.store.beams} * job.history.channels, 32, [&](Index item) {
    HWY_DYNAMIC_DISPATCH(downsample_channel)(job, item);
  });
}

void CpuPulseKernels::store_sums(const SumStage& stage) {
  for_each_sum(pool_, stage, stage, HWY_DYNAMIC_DISPATCH(store_some_sums));
}

void CpuPulseKernels::search_sums(const SumSearch& search) {
  for_each_sum(pool_, search.stage, search, HWY_DYNAMIC_DISPATCH(search_some_sums));
}

}  // namespace beamsift::cpu
#endif
