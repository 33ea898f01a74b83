#include "pipeline/pulse/cleaning/impulses.hpp"

#include "pipeline/pulse/cleaning/alarms.hpp"
#include "pipeline/pulse/cleaning/patch.hpp"

namespace beamsift {
namespace {

// A box of up to this many groups is examined channel by channel, in at most kMostRows rows.
constexpr Index kNarrowGroups = 3;
constexpr Index kMostRows = 96;
// A box is left alone if a sweep raises its S/N squared by this much, or if its delay is this many errors
// from 0. Both are three standard deviations.
constexpr double kSweepGain = 9;
constexpr double kDelayErrors = 3;
// A delay is surely under a limit if it is this many errors below it, which noise does to one in 160.
constexpr double kSureErrors = 2.5;
// Nothing that is surely dispersed beyond this DM is removed, whatever `rfi_dm` is. The nearest pulsars have
// a DM of 2.4 to 3.
constexpr double kHighestImpulseDm = 2;
// A box recurs if it has had this many like it. Fewer could be the scintles or components of one burst. The
// value is a judgement, not a measurement.
constexpr Index kRecurrences = 4;

Series::Box box_of(GroupSum group) { return {group.sum, group.count}; }

// Takes the bright boxes out of one chunk, one after another.
class ImpulseFinder {
 public:
  ImpulseFinder(const PulsePlan& plan, AlarmedChunk chunk) : plan_(plan), chunk_(std::move(chunk)) {}

  // An undispersed box. `sure` says that its delay alone proves it interference.
  struct Suspect {
    ChunkImpulse impulse;
    bool sure;
  };

  // Narrow runs of spectra come first, so that a train of pulses is not taken for one wide box. A box may be
  // left because of an impulse beside it that is only found later, so those get a second look.
  std::vector<Suspect> run() {
    std::vector<std::pair<Range, int>> alarms;
    for (int i = 0; i < std::ssize(chunk_.alarms); ++i) {
      if (chunk_.alarms[i] > 0) alarms.emplace_back(alarm_spectra(plan_.chunk, i), chunk_.alarms[i]);
    }
    std::ranges::stable_sort(alarms, {},
                             [](const auto& alarm) { return std::pair(alarm.first.size(), -alarm.second); });
    for (int look = 0; look < 2; ++look) {
      open_ = chunk_.groups;
      left_.clear();
      for (const auto& [spectra, brightness] : alarms) {
        for (int i = 0; i < kGroups && brightest_box(open_.data(), spectra) >= kAlarmSnr * kAlarmSnr; ++i)
          examine(climb(spectra));
      }
      if (left_.empty() || suspects_.empty()) break;
    }
    return std::move(suspects_);
  }

 private:
  Range channels_of(Range groups) const { return channels_of_groups(plan_.header.channels, groups); }
  Range groups_of(Range channels) const {
    const auto group = [&](Index channel) { return ((channel + 1) * kGroups - 1) / plan_.header.channels; };
    return {group(channels.begin), group(channels.end - 1) + 1};
  }

  Series::Box open_sum(Region box) const {
    Series::Box total;
    for (Index time = box.spectra.begin; time < box.spectra.end; ++time) {
      for (Index group = box.channels.begin; group < box.channels.end; ++group)
        total = total + box_of(open_[time * kGroups + group]);
    }
    return total;
  }

  // The best box among the groups that have not been examined, from those spectra. It stops once too wide.
  Region climb(Range spectra) const {
    constexpr int kMostSteps = 12;
    Region box{spectra, {}};
    for (int step = 0; step < kMostSteps && box.spectra.size() <= widest_; ++step) {
      const Range before = box.spectra;
      box.channels = brightest_run({0, kGroups}, [&](Index group) {
        return open_sum({before, {group, group + 1}});
      });
      box.spectra =
          brightest_run(before.widened(before.size() / 2 + 1).within(all_spectra_), [&](Index time) {
            return open_sum({{time, time + 1}, box.channels});
          });
      if (box.spectra == before) break;
    }
    return box;
  }

  // The channel's samples, without those of the suspects so far.
  std::int16_t* row(Index channel) {
    const Range group = groups_of({channel, channel + 1});
    std::vector<std::int16_t>& samples = fetched_[group.begin];
    const Range channels = channels_of(group);
    const bool fresh = samples.empty();
    if (fresh) samples = chunk_.fetch(channels);
    for (std::size_t i = 0; fresh && i < suspects_.size(); ++i) {
      const Region& region = suspects_[i].impulse.region;
      blank({region.spectra, region.channels.within(channels)});
    }
    return &samples[(channel - channels.begin) * plan_.chunk];
  }

  // Takes the region out of the samples that have been fetched, and out of the groups' sums. A group that it
  // covers only in part must have been fetched. Returns how many samples that took.
  Index remove(Region region) {
    double removed = 0;
    const Range groups = groups_of(region.channels);
    for (Index group = groups.begin; group < groups.end; ++group) {
      const Range channels = channels_of({group, group + 1});
      const bool fetched = !fetched_[group].empty();
      if (fetched) blank({region.spectra, region.channels.within(channels)});
      for (Index time = region.spectra.begin; time < region.spectra.end; ++time) {
        const Series::Box rest = fetched ? channel_sum(channels, time) : Series::Box{};
        GroupSum& cell = chunk_.groups[time * kGroups + group];
        removed += cell.count - rest.count;
        cell = {static_cast<float>(rest.sum), static_cast<float>(rest.count)};
        if (GroupSum& open = open_[time * kGroups + group]; open.count > 0) open = cell;
      }
    }
    return std::llround(removed);
  }

  // These two are for channels that have been fetched.
  std::int16_t& sample(Index channel, Index time) {
    const Range group = groups_of({channel, channel + 1});
    return fetched_[group.begin][(channel - channels_of(group).begin) * plan_.chunk + time];
  }
  void blank(Region region) {
    for (Index channel = region.channels.begin; channel < region.channels.end; ++channel)
      std::fill_n(&sample(channel, region.spectra.begin), region.spectra.size(), kAbsent);
  }

  // The channels must be in one group.
  Series::Box channel_sum(Range channels, Index time) {
    const std::int16_t* samples = row(channels.begin) + time;
    SeriesSample total{0, 0};
    for (Index i = 0; i < channels.size(); ++i) {
      total.sum += zero_if_absent(samples[i * plan_.chunk]);
      total.count += samples[i * plan_.chunk] == kAbsent ? 0 : 1;
    }
    return Series::Box::of(total);
  }

  // The data around a box of groups, with room for the sweeps that sweep_gain() tries.
  ChunkPatch patch_around(Region box) {
    ChunkPatch patch(plan_.dispersion, box.spectra.widened(3 * box.spectra.size() + 2).within(all_spectra_));
    const bool narrow = box.channels.size() <= kNarrowGroups;
    const Range groups = box.channels.widened(narrow ? box.channels.size() : kGroups).within({0, kGroups});
    const Index step = ceil_div(channels_of(groups).size(), kMostRows);
    for (Index group = groups.begin; group < groups.end; ++group) {
      const Range channels = channels_of({group, group + 1});
      if (!narrow && !channels.empty())
        patch.add_row(channels, [&](Index time) { return box_of(chunk_.groups[time * kGroups + group]); });
      for (Index first = channels.begin; narrow && first < channels.end; first += step) {
        const Range part = Range{first, first + step}.within(channels);
        patch.add_row(part, [&](Index time) { return channel_sum(part, time); });
      }
    }
    return patch;
  }

  // Makes a suspect of the box of groups, or leaves it.
  void examine(Region found) {
    // The chunk's edge may have cut a burst short, so that what is here shows no delay. And what adjoins a
    // box that was left may be that burst's wing or tail.
    const Range around = found.spectra.widened(found.spectra.size() / 2);
    const bool doubtful = found.spectra.size() > widest_ || around.within(all_spectra_) != around ||
                          std::ranges::any_of(left_, [&](const Region& other) {
                            return other.spectra.overlaps(around.widened(1)) &&
                                   other.channels.overlaps(found.channels.widened(1));
                          });
    if (!doubtful && suspect(found)) return;
    left_.push_back(found);
    for (Index time = found.spectra.begin; time < found.spectra.end; ++time)
      std::fill_n(&open_[time * kGroups + found.channels.begin], found.channels.size(), GroupSum{});
  }

  bool suspect(Region found) {
    const ChunkPatch patch = patch_around(found);
    const Region box = patch.refined(found, patch.rows_in(channels_of(found.channels.widened(1))));
    if (patch.sweep_gain(box) > kSweepGain) return false;
    const std::optional<ChunkPatch::Delay> delay = patch.delay(box);
    const double limit = plan_.dispersion.delay_of(std::min(plan_.settings.rfi_dm, kHighestImpulseDm));
    const bool sure = delay && delay->spectra + kSureErrors * delay->error < limit;
    if (!sure && delay && delay->spectra > kDelayErrors * delay->error) return false;
    const Region wings = patch.with_wings(box);
    const Region region{wings.spectra, patch.channels_of(wings.channels)};
    const Index samples = remove(region);
    suspects_.push_back({{{box.spectra, patch.channels_of(box.channels)}, region, samples}, sure});
    return true;
  }

  const PulsePlan& plan_;
  AlarmedChunk chunk_;  // its groups lose each suspect
  const Range all_spectra_{0, plan_.chunk};
  // A wider box is left to the fit, which measures the noise of such boxes. Two must fit in a slice.
  const Index widest_ = std::max(kWidestAlarm, plan_.chunk / kSlices / 2);
  std::vector<GroupSum> open_;  // the groups, less the boxes that were left too
  std::array<std::vector<std::int16_t>, kGroups> fetched_;
  std::vector<Region> left_;  // in groups
  std::vector<Suspect> suspects_;
};

}  // namespace

std::vector<ChunkImpulse> find_impulses(const PulsePlan& plan, AlarmedChunk chunk, Recurrence& recent) {
  const auto blip_of = [first = chunk.first](const ChunkImpulse& impulse) {
    const auto& [spectra, channels] = impulse.box;
    return Blip{static_cast<double>(first + spectra.begin), static_cast<double>(spectra.size()), channels};
  };
  const std::vector<ImpulseFinder::Suspect> suspects = ImpulseFinder(plan, std::move(chunk)).run();
  for (const auto& suspect : suspects) recent.add(blip_of(suspect.impulse));
  std::vector<ChunkImpulse> impulses;
  for (const auto& [impulse, sure] : suspects) {
    if (sure || recent.count(blip_of(impulse), kRecurrences + 1) > kRecurrences) impulses.push_back(impulse);
  }
  return impulses;
}

}  // namespace beamsift
