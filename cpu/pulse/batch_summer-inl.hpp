// Adds up the terms of a batch of partial sums (pipeline/pulse/first_pass/partial_sums.hpp), in the CPU's
// first-level cache.
//
// The work is limited by loads, so the stretches are held as bytes. A sample plus kBias has its low seven
// bits in one plane, and the rest in another. Noise does not reach the second plane, which is then left out.
// The bytes are added as 16-bit words, and two terms cannot carry from one byte into the next:
//
//     a word of the stretch  =  an even sample  +  256 * the odd sample after it
//
// The words' total and the total of their high bytes then give the sums of the even and of the odd samples.
//
// Highway includes this file once per instruction set.
#if defined(BEAMSIFT_BATCH_SUMMER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef BEAMSIFT_BATCH_SUMMER_INL
#undef BEAMSIFT_BATCH_SUMMER_INL
#else
#define BEAMSIFT_BATCH_SUMMER_INL
#endif

#include <hwy/highway.h>

#include <bitset>
#include <span>

#include "pipeline/pulse/first_pass/partial_sums.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// No vector is wider than a cache line. The loops over vectors may read and write that far past their ends.
constexpr hn::CappedTag<std::uint8_t, kLineBytes> kBytes;
constexpr hn::CappedTag<std::int16_t, kLineBytes / 2> kWords;

// For each section in order, call start_section(), and then add() for the batch's sums.
class BatchSummer {
 public:
  HWY_INLINE BatchSummer(const SumStage& stage, Index beam, const SumBatch& batch)
      : length(stage.chunk >> batch.level),
        section(section_length(stage.chunk, batch.level)),
        first_time(stage.first_spectrum >> batch.level),
        stage_(stage),
        batch_(batch),
        stretches_(stage.stretches + batch.first_stretch),
        rings_(stage.rings + beam * stage.beam_rings),
        pitch_(static_cast<int>(round_up(section + batch.spread, kLineBytes))) {
    const Term* terms = stage.terms + batch.first_term;
    for (int i = 0; i < batch.sums * batch.term_pitch(); ++i)
      starts_[i] = static_cast<std::uint16_t>(terms[i].stretch() * pitch_ + terms[i].shift());
    for (int i = 0; i < batch.stretches; ++i) places_[i] = first_place(stretches_[i], first_time);
  }

  // `time` counts from the start of the chunk.
  HWY_INLINE void start_section(int time) {
    wide_.reset();
    for (int i = 0; i < batch_.stretches; ++i) write_sums(i, time);
    next_time_ = time + section;
    prefetched_ = 0;
    any_wide_ = wide_.any();
    for (Index i = 0; any_wide_ && i < batch_.stretches; ++i) {
      if (!wide_[i]) std::fill_n(high_ + i * pitch_, pitch_, kBias);
    }
  }

  // The rings are too many and too short for the processor's own prefetcher to follow. This asks for the next
  // section of this batch, or the first of the next batch. Call it with rising numbers of sums, up to the
  // last, so that the requests are spread over the additions.
  HWY_INLINE void prefetch(int sum) {
    const bool same = next_time_ < length;
    const SumBatch* batch = same ? &batch_ : &batch_ + 1;
    if (batch == stage_.batches + stage_.batch_count) return;
    for (; prefetched_ * batch_.sums < (sum + 1) * batch->stretches; ++prefetched_) {
      const Stretch& stretch = stage_.stretches[batch->first_stretch + prefetched_];
      const int place = same ? wrapped(stretch.ring, places_[prefetched_] + next_time_ + stretch.spread)
                             : first_place(stretch, stage_.first_spectrum >> batch->level);
      const SumCode* start = rings_ + stretch.ring.start();
      const int count = same ? section : section + stretch.spread;
      for (int i = 0; i <= count; i += kLineBytes)
        __builtin_prefetch(start + wrapped(stretch.ring, place + i), 0, 2);
    }
  }

  // Adds the section of one of the batch's sums, which has `count` terms. For each vector of words, it calls
  // visit(the even samples, the odd ones, their first time in the section).
  template <class Words, class Visitor>
  HWY_INLINE void add(Words words, Index sum, int count, const Visitor& visit) const {
    const auto lanes = 2 * static_cast<Index>(hn::Lanes(words));
    const auto starts = std::span(starts_ + sum * batch_.term_pitch(), count);
    const auto bias = hn::Set(words, static_cast<std::int16_t>(kBias * count));
    const auto part = [&](auto totals, auto odd)
                          HWY_ATTR { return hn::Sub(hn::Sub(totals, hn::ShiftLeft<8>(odd)), bias); };
    Index time = 0;
    // Four vectors are in flight where they fit.
    for (; !any_wide_ && time + 4 * lanes <= section; time += 4 * lanes) {
      auto a = hn::Zero(words), b = a, c = a, d = a, odd_a = a, odd_b = a, odd_c = a,
           odd_d = a;  // NOLINT(*-isolate-declaration)
      for_pairs(words, low_ + time, starts, [&](const auto& pair_at) HWY_ATTR {
        accumulate(words, pair_at(0), a, odd_a);
        accumulate(words, pair_at(lanes), b, odd_b);
        accumulate(words, pair_at(2 * lanes), c, odd_c);
        accumulate(words, pair_at(3 * lanes), d, odd_d);
      });
      visit(part(a, odd_a), hn::Sub(odd_a, bias), time);
      visit(part(b, odd_b), hn::Sub(odd_b, bias), time + lanes);
      visit(part(c, odd_c), hn::Sub(odd_c, bias), time + 2 * lanes);
      visit(part(d, odd_d), hn::Sub(odd_d, bias), time + 3 * lanes);
    }
    for (; time < section; time += lanes) {
      auto even = hn::Zero(words);
      auto odd = even;
      for (int plane = any_wide_ ? 1 : 0; plane >= 0; --plane) {
        auto totals = hn::Zero(words);
        auto odds = totals;
        for_pairs(words, (plane == 0 ? low_ : high_) + time, starts,
                  [&](const auto& pair_at) HWY_ATTR { accumulate(words, pair_at(0), totals, odds); });
        even = hn::Add(hn::ShiftLeft<kLowBits>(even), part(totals, odds));
        odd = hn::Add(hn::ShiftLeft<kLowBits>(odd), hn::Sub(odds, bias));
      }
      visit(even, odd, time);
    }
  }

  static int wrapped(SumRing ring, int place) { return place < ring.length ? place : place - ring.length; }

  int length;  // of the chunk, in the level's samples
  int section;
  Index first_time;

 private:
  static constexpr int kBias = kLinearSums;
  static constexpr int kLowBits = 7;
  static_assert(2 * kBias == 1 << kLowBits);
  static constexpr int kPlaneBytes = kSumBatchBytes + kLineBytes;
  static constexpr int kLongestStretch = kMaxSection + Term::kMostSpread + kLineBytes;

  // Calls `visit` for each two terms, with a function that gives the vector of their total at a time.
  template <class Words, class Visitor>
  HWY_INLINE static void for_pairs(Words words, const std::uint8_t* plane,
                                   std::span<const std::uint16_t> starts, const Visitor& visit) {
    const auto load = [&](std::size_t term, Index time) HWY_ATTR {
      return hn::LoadU(words, reinterpret_cast<const std::int16_t*>(plane + starts[term] + time));
    };
    if (starts.size() % 2 != 0) visit([&](Index time) HWY_ATTR { return load(0, time); });
    for (std::size_t term = starts.size() % 2; term < starts.size(); term += 2)
      visit([&](Index time) HWY_ATTR { return hn::Add(load(term, time), load(term + 1, time)); });
  }

  template <class Words, class Vector>
  HWY_INLINE static void accumulate(Words words, Vector pair, Vector& totals, Vector& odds) {
    const hn::RebindToUnsigned<Words> naturals;
    totals = hn::Add(totals, pair);
    odds = hn::Add(odds, hn::BitCast(words, hn::ShiftRight<8>(hn::BitCast(naturals, pair))));
  }

  static int first_place(const Stretch& stretch, Index time) {
    return stretch.ring.place(time - stretch.back);
  }

  // Writes a stretch's values to both planes, or only to the first if they fit it.
  HWY_INLINE void write_values(Index stretch, const std::int16_t* values, Index count) {
    const hn::Rebind<std::uint8_t, decltype(kWords)> bytes;
    const auto lanes = static_cast<Index>(hn::Lanes(kWords));
    const auto biased = [&](Index i) HWY_ATTR {
      return hn::Add(hn::Load(kWords, values + i), hn::Set(kWords, kBias));
    };
    auto bits = hn::Zero(kWords);
    for (Index i = 0; i < count; i += lanes) {
      bits = hn::Or(bits, biased(i));
      hn::Store(hn::DemoteTo(bytes, hn::And(biased(i), hn::Set(kWords, 2 * kBias - 1))), bytes,
                low_ + stretch * pitch_ + i);
    }
    if (hn::AllTrue(kWords, hn::Eq(hn::ShiftRight<kLowBits>(bits), hn::Zero(kWords)))) return;
    wide_.set(stretch);
    for (Index i = 0; i < count; i += lanes) {
      const auto high = hn::Add(hn::ShiftRight<kLowBits>(biased(i)), hn::Set(kWords, kBias));
      hn::Store(hn::DemoteTo(bytes, high), bytes, high_ + stretch * pitch_ + i);
    }
  }

  HWY_INLINE void write_sums(Index stretch, int time) {
    const SumRing ring = stretches_[stretch].ring;
    const int count = section + stretches_[stretch].spread;
    const int place = wrapped(ring, places_[stretch] + time);
    const SumCode* codes = rings_ + ring.start();
    std::uint8_t* const out = low_ + stretch * pitch_;
    auto bits = hn::Zero(kBytes);
    const auto copy = [&](const std::uint8_t* from, std::uint8_t* to, Index size) HWY_ATTR {
      for (Index i = 0; i < size; i += static_cast<Index>(hn::Lanes(kBytes))) {
        const auto biased = hn::LoadU(kBytes, from + i);
        bits = hn::Or(bits, biased);
        hn::StoreU(biased, kBytes, to + i);
      }
    };
    const int ahead = std::min(count, ring.length - place);
    copy(codes + place, out, ahead);
    copy(codes, out + ahead, count - ahead);

    if (hn::AllFalse(kBytes, hn::TestBit(bits, hn::Set(kBytes, 2 * kBias)))) return;
    HWY_ALIGN std::int16_t values[kLongestStretch];
    for (Index i = 0; i < round_up(count, kLineBytes); ++i)
      values[i] = static_cast<std::int16_t>(sum_value(out[i]));
    write_values(stretch, values, count);
  }

  const SumStage& stage_;
  const SumBatch& batch_;
  const Stretch* stretches_;
  const SumCode* rings_;
  int pitch_;
  std::bitset<kBatchStretches> wide_;  // the stretches that reach the second plane
  bool any_wide_ = false;
  int next_time_ = 0;
  int prefetched_ = 0;  // stretches
  std::uint16_t starts_[kBatchSums * kMaxTerms];
  int places_[kBatchStretches];  // in the rings, at the start of the chunk
  alignas(kLineBytes) std::uint8_t low_[kPlaneBytes];
  alignas(kLineBytes) std::uint8_t high_[kPlaneBytes];  // plus kBias too
};

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
