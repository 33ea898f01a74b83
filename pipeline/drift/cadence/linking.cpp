// Links the logged tones of a cadence into signals, without reading any samples.

#include "pipeline/drift/cadence/signal.hpp"

#include <unordered_map>
#include <utility>

#include "pipeline/drift/cadence/search_area.hpp"

namespace beamsift {
namespace {

using Member = FollowedSignal::Member;

// A faint signal's fitted width is rough, and that of a signal that strays depends on how far it did.
bool alike_in_width(const Scan& scan, const LoggedTone& tone, const FollowedSignal& signal) {
  const auto [narrower, wider] = std::minmax(tone.width_hz, signal.strongest->width_hz);
  return wider <= 3 * (narrower + signal.straying_hz) + 2 * scan.header.channel_hz();
}

// Is added to a misfit. Brightness tells a carrier from its sidebands, where a forecast covers both.
double unlikeness(const LoggedTone& tone, const FollowedSignal& signal) {
  return 0.5 * std::abs(std::log(tone.snr / signal.strongest->snr));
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
  const Fix middle = signal.forecast(scan, scan.middle_s(tones.front().window));
  if (SearchArea(scan, middle, signal.strongest->width_hz).too_vague()) return nullptr;
  const LoggedTone* best = nullptr;
  double least = INFINITY;
  for (const LoggedTone& tone : tones_around(scan, tones, signal, middle, 0)) {
    if (!tone.lasting() || !alike_in_width(scan, tone, signal) || !allowed(tone)) continue;
    const Fix fix = make_fix(scan, tone);
    const Fix forecast = tone.on == tone.window ? middle : signal.forecast(scan, fix.time_s);
    const double misfit = std::max(std::abs(fix.hz - forecast.hz) / (fix.error_hz + forecast.error_hz),
                                   std::abs(fix.drift_hz_s - forecast.drift_hz_s) /
                                       std::hypot(fix.drift_error_hz_s, forecast.drift_error_hz_s));
    const double cost = misfit + unlikeness(tone, signal);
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
// always taken together, and so are the pieces into which the search broke a wide or a crooked signal.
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
      signal.straying_hz = std::max(signal.straying_hz, straying_hz(scan, *tone));
      take_pieces(signal, {member.scan, tone});
    }
  }

  // Takes the tones of the member's group that touch it, and those that touch them.
  void take_pieces(FollowedSignal& signal, const Member& member) {
    const Scan& scan = scans_[member.scan];
    const std::span<const LoggedTone> tones = scan.windows.at(member.tone->window.begin);
    const double middle_row =
        0.5 * static_cast<double>(member.tone->window.begin + member.tone->window.end - 1);
    const Track main = scan.track_of(*member.tone);
    std::vector<const LoggedTone*> pieces{member.tone};
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const Track known = scan.track_of(*pieces[i]);
      // A piece may be on at one end of the window only, and as steep as the widest piece is wide.
      const double reach_hz =
          (pieces[i]->width_hz + 2 * scan.header.channel_hz()) * static_cast<double>(4 + scan.window_spectra);
      for (const LoggedTone& tone : tones_near(tones, pieces[i]->middle_hz, reach_hz)) {
        if (tone.group != member.tone->group || !tracks_.contains(tone.track_id)) continue;
        const Track track = scan.track_of(tone);
        const double from = static_cast<double>(tone.on.begin) - middle_row;
        const double to = static_cast<double>(tone.on.end - 1) - middle_row;
        if (closest(track, known, from, to) > contact(track, known)) continue;
        const auto taken = tracks_.extract(tone.track_id);
        for (const LoggedTone* piece : taken.mapped()) signal.members.push_back({member.scan, piece});
        pieces.push_back(&tone);
        // The wings of a wide signal run beside it. A piece that is off its track for a while has strayed.
        const double strayed =
            farthest(track, main, from, to) - (tone.on == tone.window ? closest(track, main, from, to) : 0);
        signal.straying_hz = std::max(signal.straying_hz, strayed / 4 * scan.header.channel_hz());
      }
    }
  }

  const Cadence& scans_;
  std::vector<Window> windows_;
  std::vector<Member> seeds_;
  std::unordered_map<std::string_view, std::vector<const LoggedTone*>> tracks_;  // not yet taken, by track_id
  std::set<std::pair<Index, Index>> filled_;  // the growing signal's scans and windows
};

// The sharpest bend that the signal can have, in Hz/s per second. Within a window, a sharper one would take
// it more than two widths off a straight line, and the search would have logged it wider or in pieces. Beyond
// a thousand times the Earth's, too many unrelated tones would lie on some curve.
double sharpest_bend(const Scan& scan, const FollowedSignal& signal) {
  constexpr double kMostEarths = 1000;
  const double on_s = static_cast<double>(signal.strongest->on.size()) * scan.header.spectrum_s;
  const double sag_hz = 2 * (signal.strongest->width_hz + scan.header.channel_hz() + 2 * signal.straying_hz);
  return std::min(8 * sag_hz / (on_s * on_s), kMostEarths * kEarthBendPerHz * signal.strongest->middle_hz);
}

// How far two fixes are from lying on one parabola, where the chord has the mean of the slopes at its ends.
// Up to 1, their errors and a twentieth of the turn explain it.
double curve_misfit(const Fix& a, const Fix& b, double sharpest) {
  const double lapse_s = b.time_s - a.time_s;
  const double drift_error = a.drift_error_hz_s + b.drift_error_hz_s;
  const double turn = std::abs(b.drift_hz_s - a.drift_hz_s);
  if (turn > drift_error + sharpest * std::abs(lapse_s)) return INFINITY;
  return std::abs(b.hz - a.hz - 0.5 * (a.drift_hz_s + b.drift_hz_s) * lapse_s) /
         (a.error_hz + b.error_hz + (0.5 * drift_error + 0.05 * turn) * std::abs(lapse_s));
}

bool unseen_in_scans_of(const FollowedSignal& signal, const FollowedSignal& other) {
  return std::ranges::none_of(other.members,
                              [&](const Member& member) { return signal.readings[member.scan].seen(); });
}

using ToneOwners = std::unordered_map<const LoggedTone*, FollowedSignal*>;

// Takes over the signal of that scan that continues this one best, and leaves it with no members.
void join_curve(const Cadence& scans, Index index, FollowedSignal& signal, ToneOwners& owners) {
  const Scan& scan = scans[index];
  const double sharpest = sharpest_bend(scan, signal);
  std::multimap<double, const LoggedTone*> continuations;  // by their misfits
  for (const auto& [first, tones] : scan.windows) {
    const Fix forecast = signal.forecast(scan, scan.middle_s(scan.window_from(first)));
    if (SearchArea(scan, forecast, signal.strongest->width_hz).too_vague()) continue;
    const Fix own = signal.trajectory.nearest(forecast.time_s);
    const double slack_hz = 0.5 * sharpest * std::pow(forecast.time_s - own.time_s, 2);
    for (const LoggedTone& tone : tones_around(scan, tones, signal, forecast, slack_hz)) {
      if (!tone.is_candidate() || !alike_in_width(scan, tone, signal)) continue;
      const double misfit = curve_misfit(own, make_fix(scan, tone), sharpest);
      if (misfit <= 1) continuations.emplace(misfit + unlikeness(tone, signal), &tone);
    }
  }
  for (const auto& [misfit, tone] : continuations) {
    FollowedSignal& other = *owners.at(tone);
    const Fix theirs = make_fix(scan, *tone);
    const Fix own = signal.trajectory.nearest(theirs.time_s);
    if (!unseen_in_scans_of(signal, other) || !unseen_in_scans_of(other, signal) ||
        !signal.trajectory.join(other.trajectory, own, theirs))
      continue;
    if (other.strongest->snr > signal.strongest->snr) signal.strongest = other.strongest;
    signal.straying_hz = std::max(signal.straying_hz, other.straying_hz);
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

// The stronger of two impulses of one window that are on the signal's track, as a transmitter that is seldom
// on leaves them. One may be anything that crosses the track.
const LoggedTone* impulses_on_track(const Scan& scan, std::span<const LoggedTone> tones,
                                    const FollowedSignal& signal) {
  const Fix middle = signal.forecast(scan, scan.middle_s(tones.front().window));
  if (SearchArea(scan, middle, signal.strongest->width_hz).too_vague()) return nullptr;
  const LoggedTone* first = nullptr;
  for (const LoggedTone& tone : tones_around(scan, tones, signal, middle, 0)) {
    if (!tone.impulse || !alike_in_width(scan, tone, signal)) continue;
    const Fix forecast = signal.forecast(scan, scan.middle_s(tone.on));
    if (std::abs(tone.middle_hz - forecast.hz) > forecast.error_hz + tone.width_hz / 2) continue;
    if (first != nullptr) return first->snr > tone.snr ? first : &tone;
    first = &tone;
  }
  return nullptr;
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
    const LoggedTone* tone =
        tone_on_track(scans[scan], tones, signal, [](const LoggedTone&) { return true; });
    if (tone == nullptr) tone = impulses_on_track(scans[scan], tones, signal);
    if (tone != nullptr) note_tone(scans[scan], *tone, signal.readings[scan]);
  }
}

}  // namespace beamsift
