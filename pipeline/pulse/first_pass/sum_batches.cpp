#include "pipeline/pulse/first_pass/sum_batches.hpp"

#include <array>
#include <limits>
#include <span>

namespace beamsift {
namespace {

// A CPU's vectors may read this far past the last ring of a stage.
constexpr Index kOverread = 64;
// A GPU finds its way among one beam's rings with 32-bit integers.
constexpr Index kMostRingSamples = std::numeric_limits<std::uint32_t>::max();

// Makes the batches of one plan.
class BatchMaker {
 public:
  BatchMaker(const SumPlan& plan, int chunk, SumBatches& tables)
      : plan_(plan), chunk_(chunk), tables_(tables) {
    for (const std::vector<int>& sources : plan.longest_delays) numbers_.emplace_back(sources.size(), -1);
  }

  // Divides some of a stage's sums, which are on one level, into batches. Returns those.
  std::span<SumBatch> divide(std::size_t stage, Range sums) {
    const std::size_t first = tables_.batches.size();
    searched_ = stage + 1 == plan_.stages.size();
    while (!sums.empty()) {
      const auto rest = std::span(plan_.stages[stage].partials).subspan(sums.begin, sums.size());
      std::size_t count = gather(rest.first(std::min<std::size_t>(rest.size(), kBatchSums)));
      // Whole teams give each warp of a GPU the same work.
      if (searched_ && count < rest.size() && count > kTeamSums) count -= count % kTeamSums;
      add_batch(rest.first(count), sums.begin);
      sums.begin += static_cast<Index>(count);
    }
    return std::span(tables_.batches).subspan(first);
  }

 private:
  // A source, and the delays with which a batch reads it.
  struct Need {
    int stage;
    int index;
    int shortest;
    int longest;

    int back() const { return static_cast<int>(round_up(longest, kStretchStep)); }
    int spread() const { return static_cast<int>(round_up(back() - shortest, kStretchStep)); }
  };

  std::span<const SumPlan::Read> reads_of(const PartialSum& sum) const {
    return std::span(plan_.terms).subspan(sum.first_term, sum.terms);
  }

  // Lists the needs of the sums, until they no longer fit a batch. Returns how many did fit, which is at
  // least one.
  std::size_t gather(std::span<const PartialSum> sums) {
    for (const Need& need : needs_) numbers_[need.stage][need.index] = -1;
    needs_.clear();
    spread_ = 0;
    Index spreads = 0;
    for (std::size_t count = 0; count < sums.size(); ++count) {
      for (const SumPlan::Read& read : reads_of(sums[count])) {
        int& number = numbers_[read.stage][read.index];
        if (number < 0) {
          number = static_cast<int>(needs_.size());
          needs_.push_back({read.stage, read.index, read.delay, read.delay});
          spreads += needs_.back().spread();
        }
        Need& need = needs_[number];
        spreads -= need.spread();
        need.shortest = std::min(need.shortest, read.delay);
        need.longest = std::max(need.longest, read.delay);
        spreads += need.spread();
        spread_ = std::max(spread_, need.spread());
      }
      const int level = sums[count].level;
      const Index stretches = std::ssize(needs_);
      if (stretches * pass_length(chunk_, level, searched_) + spreads > kBatchWords ||
          stretches * round_up(section_length(chunk_, level) + spread_, kLineBytes) > kSumBatchBytes ||
          stretches > kBatchStretches || spread_ > Term::kMostSpread)
        return count;
    }
    return sums.size();
  }

  SumRing ring_of(const Need& need, int level) const {
    if (need.stage > 0) return tables_.stored[tables_.stages[need.stage - 1].first_stored + need.index].ring;
    const Index channel = need.index % plan_.channels();
    const SumRing first = tables_.boxcars[level];
    return {static_cast<std::uint32_t>(first.offset + channel * first.length / SumRing::kUnit), first.length};
  }

  void add_batch(std::span<const PartialSum> sums, Index first_sum) {
    gather(sums);
    const int level = sums.front().level;
    const int terms = std::ranges::max(sums, {}, &PartialSum::terms).terms;
    tables_.batches.push_back(
        {.level = level,
         .first_sum = static_cast<int>(first_sum),
         .sums = static_cast<int>(sums.size()),
         .first_stretch = static_cast<int>(tables_.stretches.size()),
         .stretches = static_cast<int>(needs_.size()),
         .spread = spread_,
         .first_term = static_cast<int>(tables_.terms.size()),
         .terms = terms,
         .lifetime = Index{std::ranges::max(sums, {}, &PartialSum::lifetime).lifetime} << level});
    for (std::uint16_t before = 0; const Need& need : needs_) {
      const auto spread = static_cast<std::uint16_t>(need.spread());
      tables_.stretches.push_back({ring_of(need, level), need.back(), spread, before});
      before += spread;
    }
    for (const PartialSum& sum : sums) {
      for (const SumPlan::Read& read : reads_of(sum)) {
        const int number = numbers_[read.stage][read.index];
        const int start = needs_[number].back() - read.delay;
        tables_.terms.push_back({static_cast<std::uint16_t>(start << Term::kStretchBits | number)});
      }
      tables_.terms.resize(tables_.terms.size() + tables_.batches.back().term_pitch() - sum.terms,
                           {Term::kNone});
    }
  }

  const SumPlan& plan_;
  int chunk_;
  SumBatches& tables_;
  bool searched_ = false;  // the present stage
  std::vector<Need> needs_;
  int spread_ = 0;  // the widest of theirs
  std::vector<std::vector<int>>
      numbers_;  // each source's place in `needs_`, or -1; as SumPlan::longest_delays
};

void add_stored_stage(SumBatches& tables, const SumPlan& plan, std::size_t stage, int chunk,
                      BatchMaker& maker) {
  const std::vector<PartialSum>& partials = plan.stages[stage].partials;
  const Index first = std::ssize(tables.stored);
  for (std::size_t i = 0; i < partials.size(); ++i) {
    const int level = partials[i].level;
    const Index length = ring_length(chunk, level, plan.longest_delays[stage + 1][i]);
    const Index offset = tables.ring_samples / SumRing::kUnit;

    tables.stored.push_back(
        {{static_cast<std::uint32_t>(offset), static_cast<int>(length)}, partials[i].terms});
    tables.ring_samples += length;
  }
  tables.ring_samples = round_up(tables.ring_samples + kOverread, kMaxSection);
  if (tables.ring_samples > kMostRingSamples) refuse_sums(tables.ring_samples);
  for (auto rest = partials.begin(); rest != partials.end();) {
    const auto end = std::ranges::upper_bound(partials, rest->level, {}, &PartialSum::level);
    for (SumBatch& batch :
         maker.divide(stage, {std::exchange(rest, end) - partials.begin(), end - partials.begin()})) {
      const auto sums = std::span(tables.stored).subspan(first + batch.first_sum, batch.sums);
      const auto length_of = [](const StoredSum& sum) { return sum.ring.length; };
      batch.lifetime += Index{length_of(std::ranges::max(sums, {}, length_of))} << batch.level;
    }
  }
}

void add_searched_stage(SumBatches& tables, const SumPlan& plan, BatchMaker& maker) {
  // Hum and other undispersed noise fade within the first few DMs. So the teams there are small, or the
  // lowest DM would be taken to be as quiet as the others, and would give seeds all the time.
  constexpr std::array<std::uint8_t, kBatchTeams + 1> kLowestEdges{0, 2, 6, 16, 32};
  for (const SumPlan::Band& band : plan.bands) {
    const std::size_t first = tables.batches.size();
    const Range lowest = Range{0, kLowestEdges.back()}.shifted(band.partials.begin).within(band.partials);
    maker.divide(plan.stages.size() - 1, lowest);
    maker.divide(plan.stages.size() - 1, {lowest.end, band.partials.end});
    for (SumBatch& batch : std::span(tables.batches).subspan(first)) {
      batch.first_team = static_cast<int>(tables.teams);
      batch.first_trial = static_cast<int>(batch.first_sum - band.partials.begin);
      const auto trials = std::span(plan.trials).subspan(batch.first_sum, batch.sums);
      batch.scout_stride =
          batch.first_trial > 0 && std::ranges::all_of(trials, &SumPlan::Trial::scouted) ? 2 : 1;
      batch.band_cell = plan.searched().partials[band.partials.begin].cell;
      batch.first_eighth = static_cast<int>(band.eighths.begin);
      batch.end_eighth = static_cast<int>(band.eighths.end);
      batch.channel_variance = band.channel_variance;
      for (int team = 0; team <= kBatchTeams; ++team)
        batch.team_edges[team] = static_cast<std::uint8_t>(
            std::min(batch.sums, batch.first_trial == 0 ? kLowestEdges[team] : team * kTeamSums));
      tables.teams += kBatchTeams;
    }
  }
}

}  // namespace

SumBatches::SumBatches(const SumPlan& plan, int chunk) {
  for (const int length : plan.boxcar_lengths) {
    boxcars.push_back({static_cast<std::uint32_t>(ring_samples / SumRing::kUnit), length});
    ring_samples += length * plan.channels();
  }
  ring_samples = round_up(ring_samples + kOverread, kMaxSection);
  BatchMaker maker(plan, chunk, *this);
  for (std::size_t stage = 0; stage < plan.stages.size(); ++stage) {
    stages.push_back({{std::ssize(batches), 0}, std::ssize(stored)});
    if (stage + 1 < plan.stages.size()) {
      add_stored_stage(*this, plan, stage, chunk, maker);
    } else {
      add_searched_stage(*this, plan, maker);
    }
    stages.back().batches.end = std::ssize(batches);
  }
}

}  // namespace beamsift
