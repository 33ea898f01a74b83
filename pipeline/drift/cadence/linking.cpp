#include "pipeline/drift/cadence/linking.hpp"

#include <unordered_map>
#include <utility>

#include "pipeline/drift/cadence/probe.hpp"

namespace beamsift {
namespace {

// The sharpest curve that is still followed, in multiples of the Earth's.
constexpr double kSharpestBend = 30;

using Member = FollowedSignal::Member;

// A faint signal's fitted width is rough.
bool alike_in_width(const Scan& scan, const ToneLine& a, const ToneLine& b) {
  return std::max(a.width_hz, b.width_hz) <=
         3 * std::min(a.width_hz, b.width_hz) + 2 * scan.header.channel_hz();
}

// Holds every line of the window that could agree with the forecast to within `slack_hz`, also one that
// is on only at an end of the window.
std::span<const ToneLine> lines_around(const Scan& scan, std::span<const ToneLine> lines,
                                       const FollowedSignal& signal, const Fix& forecast, double slack_hz) {
  const double window_s = static_cast<double>(scan.window_spectra) * scan.header.spectrum_s;
  const double width_hz = signal.strongest->width_hz + scan.header.channel_hz();
  return lines_near(lines, forecast.hz,
                    forecast.error_hz + forecast.drift_error_hz_s * window_s + slack_hz +
                        width_hz * static_cast<double>(4 + scan.window_spectra));
}

// The line of one window that is on the signal's track, among those that `allowed` lets through.
template <class Allowed>
const ToneLine* line_on_track(const Scan& scan, std::span<const ToneLine> lines, const FollowedSignal& signal,
                              const Allowed& allowed) {
  const Fix middle = signal.course.forecast(scan.middle_s(lines.front().window));
  if (Probe(scan, middle, signal.strongest->width_hz).too_vague()) return nullptr;
  const ToneLine* best = nullptr;
  double least = INFINITY;
  for (const ToneLine& line : lines_around(scan, lines, signal, middle, 0)) {
    if (!line.lasting() || !alike_in_width(scan, line, *signal.strongest) || !allowed(line)) continue;
    const Fix fix = make_fix(scan, line);
    const Fix forecast = line.on == line.window ? middle : signal.course.forecast(fix.time_s);
    const double misfit = std::max(std::abs(fix.hz - forecast.hz) / (fix.error_hz + forecast.error_hz),
                                   std::abs(fix.drift_hz_s - forecast.drift_hz_s) /
                                       std::hypot(fix.drift_error_hz_s, forecast.drift_error_hz_s));
    // Brightness tells a carrier from its sidebands, where the forecast covers both.
    const double cost = misfit + 0.5 * std::abs(std::log(line.snr / signal.strongest->snr));
    if (misfit <= 1 && cost < least) std::tie(best, least) = std::pair(&line, cost);
  }
  return best;
}

void note_line(const Scan& scan, const ToneLine& line, Reading& reading) {
  if (reading.line != nullptr && reading.snr >= line.snr) return;
  const double time_s = scan.middle_s({line.window.begin, line.window.begin + 1});
  reading = {.state = Reading::State::logged,
             .time_s = time_s,
             .hz = make_fix(scan, line).hz_at(time_s),
             .drift_hz_s = line.drift_hz_s,
             .snr = line.snr,
             .beam = line.beam,
             .line = &line};
}

class LineLinker {
 public:
  explicit LineLinker(const Cadence& scans) : scans_(scans) {
    for (Index i = 0; i < std::ssize(scans); ++i) {
      if (!scans[i].on) continue;
      for (const auto& [first, lines] : scans[i].windows) {
        windows_.push_back({i, scans[i].middle_s(scans[i].window_from(first)), lines});
        for (const ToneLine& line : lines) {
          if (line.lasting()) threads_[line.track_id].push_back(&line);
          if (line.kind == ToneLine::Kind::candidate) seeds_.push_back({i, &line});
        }
      }
    }
    std::ranges::stable_sort(seeds_, std::greater{}, [](const Member& seed) { return seed.line->snr; });
  }

  std::vector<FollowedSignal> run() {
    std::vector<FollowedSignal> signals;
    for (const Member& seed : seeds_) {
      if (threads_.contains(seed.line->track_id)) signals.push_back(grow(seed));
    }
    return signals;
  }

 private:
  struct Window {
    Index scan;
    double middle_s;
    std::span<const ToneLine> lines;
  };

  // Near windows come first, since each line that is found sharpens the forecast for the next.
  FollowedSignal grow(const Member& seed) {
    FollowedSignal signal{.strongest = seed.line, .readings = std::vector<Reading>(scans_.size())};
    filled_.clear();
    take_thread(signal, seed);
    const double seed_s = scans_[seed.scan].middle_s(seed.line->window);
    std::vector<Window> windows = windows_;
    std::ranges::stable_sort(windows, {},
                             [&](const Window& window) { return std::abs(window.middle_s - seed_s); });
    const auto free = [&](const ToneLine& line) { return threads_.contains(line.track_id); };
    for (const auto& [scan, middle_s, lines] : windows) {
      if (filled_.contains({scan, lines.front().window.begin})) continue;
      if (const ToneLine* line = line_on_track(scans_[scan], lines, signal, free))
        take_thread(signal, {scan, line});
    }
    return signal;
  }

  void take_thread(FollowedSignal& signal, const Member& member) {
    const Scan& scan = scans_[member.scan];
    const auto thread = threads_.extract(member.line->track_id);
    for (const ToneLine* line : thread.mapped()) {
      signal.members.push_back({member.scan, line});
      signal.course.add(make_fix(scan, *line));
      note_line(scan, *line, signal.readings[member.scan]);
      filled_.emplace(member.scan, line->window.begin);
    }
  }

  const Cadence& scans_;
  std::vector<Window> windows_;
  std::vector<Member> seeds_;
  std::unordered_map<std::string_view, std::vector<const ToneLine*>> threads_;  // that no signal has yet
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

using LineOwners = std::unordered_map<const ToneLine*, FollowedSignal*>;

// Takes over the first signal of that scan that continues this one, and leaves it with no members.
void join_curve(const Cadence& scans, Index index, FollowedSignal& signal, LineOwners& owners) {
  const Scan& scan = scans[index];
  for (const auto& [first, lines] : scan.windows) {
    const Fix forecast = signal.course.forecast(scan.middle_s(scan.window_from(first)));
    if (Probe(scan, forecast, signal.strongest->width_hz).too_vague()) continue;
    const Fix own = signal.course.nearest(forecast.time_s);
    const double slack_hz =
        0.5 * kSharpestBend * kEarthBendPerHz * own.hz * std::pow(forecast.time_s - own.time_s, 2);
    for (const ToneLine& line : lines_around(scan, lines, signal, forecast, slack_hz)) {
      if (line.kind != ToneLine::Kind::candidate || !alike_in_width(scan, line, *signal.strongest)) continue;
      FollowedSignal& other = *owners.at(&line);
      const Fix theirs = make_fix(scan, line);
      if (!on_one_curve(own, theirs) || !unseen_in_scans_of(signal, other) ||
          !unseen_in_scans_of(other, signal) || !signal.course.join(other.course, own, theirs))
        continue;
      if (other.strongest->snr > signal.strongest->snr) signal.strongest = other.strongest;
      for (Reading& reading : signal.readings) {
        if (!reading.seen()) reading = {};
      }
      for (const Member& member : std::exchange(other.members, {})) {
        signal.members.push_back(member);
        note_line(scans[member.scan], *member.line, signal.readings[member.scan]);
        owners[member.line] = &signal;
      }
      return;
    }
  }
}

}  // namespace

std::vector<FollowedSignal> link_lines(const Cadence& scans) { return LineLinker(scans).run(); }

void join_curves(const Cadence& scans, std::vector<FollowedSignal>& signals) {
  LineOwners owners;
  for (FollowedSignal& signal : signals) {
    for (const Member& member : signal.members) owners[member.line] = &signal;
  }
  for (FollowedSignal& signal : signals) {
    for (Index i = 0; i < std::ssize(scans) && !signal.members.empty(); ++i) {
      if (scans[i].on && !signal.readings[i].seen()) join_curve(scans, i, signal, owners);
    }
  }
  std::erase_if(signals, [](const FollowedSignal& signal) { return signal.members.empty(); });
}

void find_logged(const Cadence& scans, Index scan, FollowedSignal& signal) {
  for (const auto& [first, lines] : scans[scan].windows) {
    if (const ToneLine* line =
            line_on_track(scans[scan], lines, signal, [](const ToneLine&) { return true; }))
      note_line(scans[scan], *line, signal.readings[scan]);
  }
}

}  // namespace beamsift
