// Links the logged tones of a cadence into signals, without reading any samples.

#include "pipeline/drift/cadence/signal.hpp"

#include <unordered_map>
#include <utility>

#include "pipeline/drift/cadence/search_area.hpp"

namespace beamsift {
namespace {

// The sharpest curve that is still followed, in multiples of the Earth's.
constexpr double kSharpestBend = 30;

using Member = FollowedSignal::Member;

// A faint signal's fitted width is rough.
bool alike_in_width(const Scan& scan, const LoggedTone& a, const LoggedTone& b) {
  return std::max(a.width_hz, b.width_hz) <=
         3 * std::min(a.width_hz, b.width_hz) + 2 * scan.header.channel_hz();
}

// Returns at least every tone of the window that could agree with the forecast to within `slack_hz`, even a
// tone that is on only at one end of the window.
std::span<const LoggedTone> tones_around(const Scan& scan, std::span<const LoggedTone> tones,
                                         const FollowedSignal& signal, const Fix& forecast, double slack_hz) {
  const double window_s = static_cast<double>(scan.window_spectra) * scan.header.spectrum_s;
  const double width_hz = signal.strongest->width_hz + scan.header.channel_hz();
  return tones_near(tones, forecast.hz,
                    forecast.error_hz + forecast.drift_error_hz_s * window_s + slack_hz +
                        width_hz * static_cast<double>(4 + scan.window_spectra));
}

// The tone of one window that is on the signal's track, among those that `allowed` lets through.
template <class Allowed>
const LoggedTone* tone_on_track(const Scan& scan, std::span<const LoggedTone> tones,
                                const FollowedSignal& signal, const Allowed& allowed) {
  const Fix middle = signal.trajectory.forecast(scan.middle_s(tones.front().window));
  if (SearchArea(scan, middle, signal.strongest->width_hz).too_vague()) return nullptr;
  const LoggedTone* best = nullptr;
  double least = INFINITY;
  for (const LoggedTone& tone : tones_around(scan, tones, signal, middle, 0)) {
    if (!tone.lasting() || !alike_in_width(scan, tone, *signal.strongest) || !allowed(tone)) continue;
    const Fix fix = make_fix(scan, tone);
    const Fix forecast = tone.on == tone.window ? middle : signal.trajectory.forecast(fix.time_s);
    const double misfit = std::max(std::abs(fix.hz - forecast.hz) / (fix.error_hz + forecast.error_hz),
                                   std::abs(fix.drift_hz_s - forecast.drift_hz_s) /
                                       std::hypot(fix.drift_error_hz_s, forecast.drift_error_hz_s));
    // Brightness tells a carrier from its sidebands, where the forecast covers both.
    const double cost = misfit + 0.5 * std::abs(std::log(tone.snr / signal.strongest->snr));
    if (misfit <= 1 && cost < least) std::tie(best, least) = std::pair(&tone, cost);
  }
  return best;
}

void note_tone(const Scan& scan, const LoggedTone& tone, Reading& reading) {
  if (reading.tone != nullptr && reading.snr >= tone.snr) return;
  const double time_s = scan.middle_s({tone.window.begin, tone.window.begin + 1});
  reading = {.state = Reading::State::logged,
             .time_s = time_s,
             .hz = make_fix(scan, tone).hz_at(time_s),
             .drift_hz_s = tone.drift_hz_s,
             .snr = tone.snr,
             .beam = tone.beam,
             .tone = &tone};
}

// Grows one signal from each candidate that no stronger signal has taken. Tones that share a `track_id` are
// always taken together.
class ToneLinker {
 public:
  explicit ToneLinker(const Cadence& scans) : scans_(scans) {
    for (Index i = 0; i < std::ssize(scans); ++i) {
      if (!scans[i].on) continue;
      for (const auto& [first, tones] : scans[i].windows) {
        windows_.push_back({i, scans[i].middle_s(scans[i].window_from(first)), tones});
        for (const LoggedTone& tone : tones) {
          if (tone.lasting()) tracks_[tone.track_id].push_back(&tone);
          if (tone.is_candidate()) seeds_.push_back({i, &tone});
        }
      }
    }
    std::ranges::stable_sort(seeds_, std::greater{}, [](const Member& seed) { return seed.tone->snr; });
  }

  std::vector<FollowedSignal> run() {
    std::vector<FollowedSignal> signals;
    for (const Member& seed : seeds_) {
      if (tracks_.contains(seed.tone->track_id)) signals.push_back(grow(seed));
    }
    return signals;
  }

 private:
  struct Window {
    Index scan;
    double middle_s;
    std::span<const LoggedTone> tones;
  };

  // Near windows come first, since each tone that is found sharpens the forecast for the next.
  FollowedSignal grow(const Member& seed) {
    FollowedSignal signal{.strongest = seed.tone, .readings = std::vector<Reading>(scans_.size())};
    filled_.clear();
    take_track(signal, seed);
    const double seed_s = scans_[seed.scan].middle_s(seed.tone->window);
    std::vector<Window> windows = windows_;
    std::ranges::stable_sort(windows, {},
                             [&](const Window& window) { return std::abs(window.middle_s - seed_s); });
    const auto free = [&](const LoggedTone& tone) { return tracks_.contains(tone.track_id); };
    for (const auto& [scan, middle_s, tones] : windows) {
      if (filled_.contains({scan, tones.front().window.begin})) continue;
      if (const LoggedTone* tone = tone_on_track(scans_[scan], tones, signal, free))
        take_track(signal, {scan, tone});
    }
    return signal;
  }

  void take_track(FollowedSignal& signal, const Member& member) {
    const Scan& scan = scans_[member.scan];
    const auto track = tracks_.extract(member.tone->track_id);
    for (const LoggedTone* tone : track.mapped()) {
      signal.members.push_back({member.scan, tone});
      signal.trajectory.add(make_fix(scan, *tone));
      note_tone(scan, *tone, signal.readings[member.scan]);
      filled_.emplace(member.scan, tone->window.begin);
    }
  }

  const Cadence& scans_;
  std::vector<Window> windows_;
  std::vector<Member> seeds_;
  std::unordered_map<std::string_view, std::vector<const LoggedTone*>> tracks_;  // not yet taken, by track_id
  std::set<std::pair<Index, Index>> filled_;  // the growing signal's scans and windows
};

// On a parabola, the chord between two points has the mean of their slopes.
bool on_one_curve(const Fix& a, const Fix& b) {
  const double lapse_s = b.time_s - a.time_s;
  const double drift_error = a.drift_error_hz_s + b.drift_error_hz_s;
  const double turn = std::abs(b.drift_hz_s - a.drift_hz_s);
  return turn <= drift_error + kSharpestBend * kEarthBendPerHz * a.hz * std::abs(lapse_s) &&
         std::abs(b.hz - a.hz - 0.5 * (a.drift_hz_s + b.drift_hz_s) * lapse_s) <=
             a.error_hz + b.error_hz + (0.5 * drift_error + 0.05 * turn) * std::abs(lapse_s);
}

bool unseen_in_scans_of(const FollowedSignal& signal, const FollowedSignal& other) {
  return std::ranges::none_of(other.members,
                              [&](const Member& member) { return signal.readings[member.scan].seen(); });
}

using ToneOwners = std::unordered_map<const LoggedTone*, FollowedSignal*>;

// Takes over the first signal of that scan that continues this one, and leaves it with no members.
void join_curve(const Cadence& scans, Index index, FollowedSignal& signal, ToneOwners& owners) {
  const Scan& scan = scans[index];
  for (const auto& [first, tones] : scan.windows) {
    const Fix forecast = signal.trajectory.forecast(scan.middle_s(scan.window_from(first)));
    if (SearchArea(scan, forecast, signal.strongest->width_hz).too_vague()) continue;
    const Fix own = signal.trajectory.nearest(forecast.time_s);
    const double slack_hz =
        0.5 * kSharpestBend * kEarthBendPerHz * own.hz * std::pow(forecast.time_s - own.time_s, 2);
    for (const LoggedTone& tone : tones_around(scan, tones, signal, forecast, slack_hz)) {
      if (!tone.is_candidate() || !alike_in_width(scan, tone, *signal.strongest)) continue;
      FollowedSignal& other = *owners.at(&tone);
      const Fix theirs = make_fix(scan, tone);
      if (!on_one_curve(own, theirs) || !unseen_in_scans_of(signal, other) ||
          !unseen_in_scans_of(other, signal) || !signal.trajectory.join(other.trajectory, own, theirs))
        continue;
      if (other.strongest->snr > signal.strongest->snr) signal.strongest = other.strongest;
      for (Reading& reading : signal.readings) {
        if (!reading.seen()) reading = {};
      }
      for (const Member& member : std::exchange(other.members, {})) {
        signal.members.push_back(member);
        note_tone(scans[member.scan], *member.tone, signal.readings[member.scan]);
        owners[member.tone] = &signal;
      }
      return;
    }
  }
}

}  // namespace

std::vector<FollowedSignal> link_tones(const Cadence& scans) { return ToneLinker(scans).run(); }

void join_curves(const Cadence& scans, std::vector<FollowedSignal>& signals) {
  ToneOwners owners;
  for (FollowedSignal& signal : signals) {
    for (const Member& member : signal.members) owners[member.tone] = &signal;
  }
  for (FollowedSignal& signal : signals) {
    for (Index i = 0; i < std::ssize(scans) && !signal.members.empty(); ++i) {
      if (scans[i].on && !signal.readings[i].seen()) join_curve(scans, i, signal, owners);
    }
  }
  std::erase_if(signals, [](const FollowedSignal& signal) { return signal.members.empty(); });
}

void find_logged(const Cadence& scans, Index scan, FollowedSignal& signal) {
  for (const auto& [first, tones] : scans[scan].windows) {
    if (const LoggedTone* tone =
            tone_on_track(scans[scan], tones, signal, [](const LoggedTone&) { return true; }))
      note_tone(scans[scan], *tone, signal.readings[scan]);
  }
}

}  // namespace beamsift
