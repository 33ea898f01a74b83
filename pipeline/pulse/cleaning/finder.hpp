#pragma once

// The work of one team (team.hpp) in one window of the search for impulses (suspects.hpp). It climbs from
// each alarm to the best box, and compares that with sweeps through it. Its team has one more function:
//
//   recheck(alarms, runs, which)    adds kAnswered to each of those pending alarms that has no bright box
//                                   left among its open sums, and syncs

#include "pipeline/pulse/cleaning/patch.hpp"
#include "pipeline/pulse/cleaning/suspects.hpp"

namespace beamsift {

// Takes the bright boxes out of one window, one after another.
template <class Team>
class SuspectFinder {
 public:
  // The arguments must outlive the finder.
  BEAMSIFT_KERNEL SuspectFinder(const ImpulseSearch& search, int beam, int window, Team& team,
                                TeamScratch& scratch)
      : search_(search),
        team_(team),
        alarms_(search.alarms.of_beam(beam)),
        chunk_(SuspectChunk::of(search, beam)),
        window_(IntRange{window, window + 1}
                    .scaled(search.window_spectra())
                    .shifted(-search.round.shift)
                    .within(all_spectra())),
        room_{team, scratch, search.wide_sums + Index{beam} * alarms_.chunk + window_.begin,
              search.wide_totals +
                  beam * ImpulseSearch::wide_totals_in(search.cleaned.channels, alarms_.chunk) +
                  ImpulseSearch::wide_totals_before(search.cleaned.channels, window, window_.begin)} {}

  // Narrow runs of spectra come first, so that a train of pulses is not taken for one wide box. Among those
  // of one width the brightest come first. The spikes that are still there come last.
  BEAMSIFT_KERNEL void run() {
    if (*alarms_.raised == 0) return;
    // This is one loop, so that a GPU has one copy of examine(). Two would not fit its cache of instructions.
    int octave = 0;
    IntRange stale;  // the spectra whose alarms may have been answered
    int last = -1;
    int turns = 0;
    for (int spikes_done = 0; has_room();) {
      const AlarmRuns runs{alarms_.chunk, octave};
      const bool spike = runs.width > search_.round.widest_alarm;
      int next = -1;
      if (!spike) {
        const IntRange own = runs.inside(window_);
        if (!stale.empty()) team_.recheck(alarms_, runs, runs.touching(stale).within(own));
        next = brightest_alarm(runs, own);
      }
      if (!spike && next < 0) {
        ++octave;
        stale = found_ > 0 || left_ ? window_ : IntRange{};
        last = -1;
        continue;
      }
      const ChunkBox found = spike ? next_spike(spikes_done) : climb(runs.spectra(next));
      if (found.spectra.empty()) break;
      stale = examine(found, spike);
      // An alarm has a turn for each group at most.
      turns = next == last ? turns + 1 : 1;
      last = next;
      team_.for_each(!spike && turns == kGroups ? 1 : 0,
                     [&](int) { alarms_.values[runs.first + next] |= kAnswered; });
      team_.sync();
    }
    // Another look at the whole chunk can differ from this one only if this one both took and left a box.
    team_.for_each(search_.round.window == 0 ? 1 : 0,
                   [&](int) { *alarms_.raised = found_ > 0 && left_ ? 1 : 0; });
  }

 private:
  BEAMSIFT_KERNEL IntRange all_spectra() const { return {0, alarms_.chunk}; }
  BEAMSIFT_KERNEL bool has_room() const {
    return found_ < window_.size() / ImpulseSearch::kSpectraPerSuspect;
  }
  // A wider box is left to the fit, which measures the noise of such boxes. Two must fit in a slice.
  BEAMSIFT_KERNEL int widest() const {
    const int half_slice = alarms_.chunk / kSlices / 2;
    return half_slice > kWidestAlarm ? half_slice : kWidestAlarm;
  }

  // The first of those runs whose alarm is the brightest that is pending, or -1.
  BEAMSIFT_KERNEL int brightest_alarm(AlarmRuns runs, IntRange which) const {
    constexpr int kRunBits = 24;  // no chunk has more spectra
    constexpr int kLastRun = (1 << kRunBits) - 1;
    const std::uint8_t* values = alarms_.values + runs.first + which.begin;
    int best = 0;
    team_.for_each(which.size(), [&](int i) {
      best = JoinByMost{}(best, is_pending(values[i]) ? values[i] << kRunBits | (kLastRun - i) : 0);
    });
    best = team_.combine(best, JoinByMost{});
    return best == 0 ? -1 : which.begin + kLastRun - (best & kLastRun);
  }

  // The best box among the groups that have not been examined, from those spectra. It stops once too wide.
  BEAMSIFT_KERNEL ChunkBox climb(IntRange spectra) const {
    constexpr int kMostSteps = 12;
    ChunkBox box{spectra, {}};
    for (int step = 0; step < kMostSteps && box.spectra.size() <= widest(); ++step) {
      const IntRange before = box.spectra;
      box.channels = room_.brightest_run({0, kGroups}, [&](int group) {
        return sum_along<Team>(before, [&](int time) { return alarms_.open(time, group); });
      });
      box.spectra = room_.brightest_run(before.widened(before.size() / 2 + 1).within(window_), [&](int time) {
        return sum_along<Team>(box.channels, [&](int group) { return alarms_.open(time, group); });
      });
      if (box.spectra == before) break;
    }
    return box;
  }

  BEAMSIFT_KERNEL bool any_left(IntRange spectra, IntRange groups) const {
    int any = 0;
    team_.for_each(spectra.size(), [&](int i) {
      any |= (alarms_.left[spectra.begin + i] & group_bits(groups)) != 0 ? 1 : 0;
    });
    return team_.combine(any, JoinByMost{}) != 0;
  }

  // A patch has room for the sweeps that sweep_gain() tries.
  BEAMSIFT_KERNEL IntRange patch_around(IntRange spectra) const {
    return spectra.widened(3 * spectra.size() + 2).within(all_spectra());
  }

  // Makes a suspect of the box of groups, or leaves it. Returns the spectra whose open sums that changed.
  BEAMSIFT_KERNEL IntRange examine(ChunkBox found, bool spike) {
    // The chunk's edge may have cut a burst short, so that what is here shows no delay. And what adjoins a
    // box that was left may be that burst's wing or tail.
    const IntRange around = found.spectra.widened(found.spectra.size() / 2);
    const IntRange spectra = patch_around(found.spectra);
    const bool cut = !(around.within(all_spectra()) == around);
    IntRange taken;
    const bool doubtful = found.spectra.size() > widest() || (cut && !search_.takes_cut) ||
                          !(spectra.within(window_) == spectra) ||
                          (left_ && any_left(around.widened(1).within(spectra), found.channels.widened(1)));
    if (!doubtful) {
      const ChunkPatch<Team> patch(room_, chunk_, spectra, found.channels);
      // A spike that is part of something longer grows when it is refined again.
      ChunkBox box = found;
      for (int step = spike ? 2 : 1; step > 0; --step)
        box = patch.refined(box.spectra, patch.rows_of(found.channels.widened(1)));
      const bool fits = !spike || (box.spectra.size() <= kLongestSpike && box.channels.size() > 1);
      if (fits) taken = take(patch, box, spike, cut);
      if (!taken.empty() && !cut) return taken;
    }
    if (spike) return {};
    left_ = true;
    team_.for_each(found.spectra.size(),
                   [&](int i) { alarms_.left[found.spectra.begin + i] |= group_bits(found.channels); });
    return taken.empty() ? found.spectra : found.spectra.hull(taken);
  }

  // The groups of a spectrum that passed the spike test, if they and their neighbours did not pass it just
  // before or after the longest spike too. The rest may be part of something longer, which only an alarm can
  // show whole.
  BEAMSIFT_KERNEL std::uint32_t brief_spikes(int time) const {
    const std::uint32_t near = alarms_.spikes[time - kLongestSpike] | alarms_.spikes[time + kLongestSpike];
    return alarms_.spikes[time] & ~(near | near << 1 | near >> 1);
  }

  // The next spike in the middle half of the window, in order of time and then of frequency, or nothing. The
  // two rounds of the shortest windows so look at each spike once. `done` counts the places that have been
  // passed.
  BEAMSIFT_KERNEL ChunkBox next_spike(int& done) const {
    constexpr int kMargin = kShortestWindow / 4;
    constexpr int kPlaces = kShortestWindow * kGroups;
    if (search_.round.window != kShortestWindow) return {};
    const int start = window_.begin > 0 ? window_.begin : -search_.round.shift;
    const IntRange own = IntRange{start + kMargin, start + kShortestWindow - kMargin}.within(
        all_spectra().widened(-kLongestSpike));
    int soonest = 0;  // as its distance from kPlaces
    team_.for_each(own.size(), [&](int i) {
      std::uint32_t groups = brief_spikes(own.begin + i);
      for (int place = i * kGroups; groups != 0; groups >>= 1, ++place)
        soonest = JoinByMost{}(soonest, (groups & 1) != 0 && place >= done ? kPlaces - place : 0);
    });
    const int place = kPlaces - team_.combine(soonest, JoinByMost{});
    done = place + 1;
    if (place == kPlaces) return {};
    return {IntRange{0, 1}.shifted(own.begin + place / kGroups), IntRange{0, 1}.shifted(place % kGroups)};
  }

  // Returns the spectra that it took, which are none if the box of the patch may be dispersed.
  BEAMSIFT_KERNEL IntRange take(const ChunkPatch<Team>& patch, ChunkBox box, bool spike, bool cut) {
    // A box is left alone if a sweep raises its S/N squared by this much, which is three standard deviations.
    constexpr double kSweepGain = 9;
    const auto snr = static_cast<float>(sqrt(patch.total(box).power()));
    if ((spike && snr < kAlarmSnr) || patch.sweep_gain(box) > kSweepGain) return {};
    const BoxDelay delay = patch.delay(box);
    if (delay.may_reach(search_.sure_delay)) return {};
    const bool sure = delay.is_surely_under(search_.sure_delay);
    const ChunkBox wings = patch.with_wings(box);
    const ChunkBox region{wings.spectra, patch.channels_of(wings.channels)};
    const ChunkBox brightest{box.spectra, patch.channels_of(box.channels)};
    const Index samples = remove(region);
    const int order = search_.number * alarms_.chunk + window_.begin + found_++;
    team_.for_each(1, [&](int) {
      search_.suspects[team_.take_place(search_.suspect_count)] = {brightest.of_beam(chunk_.beam),
                                                                   region.of_beam(chunk_.beam),
                                                                   samples,
                                                                   order,
                                                                   snr,
                                                                   sure && !cut,
                                                                   cut};
    });
    return region.spectra;
  }

  // Takes the region out of the groups' sums and spikes, and marks its samples. Returns how many samples that
  // took.
  BEAMSIFT_KERNEL Index remove(ChunkBox region) const {
    constexpr int kRead = SuspectChunk::kRead;
    const IntRange groups = chunk_.groups_of(region.channels);
    const IntRange reads = region.spectra.blocks(kRead);
    double removed = 0;
    team_.for_each(reads.size(), groups.size(), [&](int read, int i) {
      const int time = (reads.begin + read) * kRead;
      const int group = groups.begin + i;
      const IntRange channels = chunk_.channels_of({group, group + 1});
      const bool whole = region.channels.within(channels) == channels;
      const SuspectChunk::Sums part =
          chunk_.sum_channels(whole ? IntRange{} : region.channels.within(channels), time);
      for (int along = 0; along < kRead; ++along) {
        if (!region.spectra.contains(time + along)) continue;
        GroupSum& cell = chunk_.groups[Index{time + along} * kGroups + group];
        const GroupSum taken = whole ? cell : part.at(along);
        removed += taken.count;
        cell = cell - taken;
      }
    });
    removed = team_.combine(removed, JoinBySum{});
    team_.for_each(region.spectra.size(),
                   [&](int i) { alarms_.spikes[region.spectra.begin + i] &= ~group_bits(groups); });
    const IntRange words = region.spectra.blocks(kWordSpectra);
    team_.for_each(region.channels.size(), words.size(), [&](int i, int word) {
      chunk_.rows.missing_in(chunk_.item(region.channels.begin + i))[words.begin + word] |=
          bits_of(region.spectra, words.begin + word);
    });
    return static_cast<Index>(removed);
  }

  const ImpulseSearch& search_;
  Team& team_;
  Alarms alarms_;
  SuspectChunk chunk_;
  IntRange window_;
  TeamRoom<Team> room_;
  int found_ = 0;      // suspects
  bool left_ = false;  // whether it has left a box alone
};

}  // namespace beamsift
