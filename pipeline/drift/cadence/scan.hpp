#pragma once

// What the logs say about the scans of a cadence. A cadence is a series of observations, its scans, that
// point in turn at a target (ON) and away from it (OFF). docs/cadence.md explains the method.
//
// Times are seconds from MJD 0, so that all scans share them. A double holds such a time to a microsecond.

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "pipeline/core/candidate.hpp"
#include "pipeline/core/logged_files.hpp"
#include "pipeline/core/settings.hpp"
#include "pipeline/core/stream.hpp"
#include "pipeline/drift/track.hpp"

namespace beamsift {

// One logged candidate of the drift search, of any verdict: a tone in one window.
struct LoggedTone {
  bool is_candidate() const { return verdict == Verdict::candidate; }

  // Whether it can be a sighting of a signal that lasts from scan to scan.
  bool lasting() const { return !impulse && verdict != Verdict::injection; }

  std::string id;
  std::string track_id;
  std::string group;
  Verdict verdict = Verdict::candidate;
  bool impulse = false;       // it was vetoed for being in one spectrum only
  std::optional<Index> beam;  // none for the mean of all beams
  double snr = 0;
  Range window;          // spectra of the scan
  Range on;              // those that it was measured in
  double middle_hz = 0;  // halfway through the window
  double drift_hz_s = 0;
  double drift_error_hz_s = 0;  // one standard deviation; 0 if the log has none
  double width_hz = 0;
};

// The tones whose middles are within `reach_hz` of `hz`. `tones` must be sorted by `middle_hz`.
inline std::span<const LoggedTone> tones_near(std::span<const LoggedTone> tones, double hz, double reach_hz) {
  return {std::ranges::lower_bound(tones, hz - reach_hz, {}, &LoggedTone::middle_hz),
          std::ranges::upper_bound(tones, hz + reach_hz, {}, &LoggedTone::middle_hz)};
}

// A source's name as it is compared. Operators differ on case, spaces and underscores.
inline std::string source_key(const std::string& name) {
  std::string key;
  for (const unsigned char letter : name) {
    if (letter > ' ' && letter != '_') key += static_cast<char>(std::tolower(letter));
  }
  return key;
}

// One observation of the drift search, as its record and its candidates describe it. It has at least one
// input.
struct Scan : LoggedFiles {
  explicit Scan(LoggedFiles files = {}) : LoggedFiles(std::move(files)) {}

  bool is_stream() const { return names_stream(inputs.front()); }
  // Whether its search got as far as a header.
  bool opened() const { return header.channels > 0; }
  const std::string& name() const { return inputs.front(); }

  std::string target() const { return source_key(header.source); }

  double start_s() const { return header.start_mjd * kDaySeconds; }
  double end_s() const { return start_s() + header.duration_s(); }
  double middle_s(Range spectra) const {
    return start_s() + 0.5 * static_cast<double>(spectra.begin + spectra.end) * header.spectrum_s;
  }
  Range window_from(Index first) const { return {first, first + window_spectra}; }

  // Channels count by rising frequency.
  double hz_at(double channel) const { return 1e6 * header.frequency_mhz(header.reordered(channel)); }
  double channel_at(double hz) const { return header.reordered(header.channel_at(1e-6 * hz)); }
  double low_hz() const { return hz_at(-0.5); }
  double high_hz() const { return hz_at(static_cast<double>(header.channels) - 0.5); }
  // Channels per spectrum.
  double rate_of(double drift_hz_s) const { return drift_hz_s * header.spectrum_s / header.channel_hz(); }

  // The tone's track in this scan's channels and spectra.
  Track track_of(const LoggedTone& tone) const {
    return {channel_at(tone.middle_hz), rate_of(tone.drift_hz_s), tone.width_hz / header.channel_hz()};
  }

  // The beam's number in the logs, for the input at that place among `inputs`.
  Index beam_of(Index input) const {
    for (const Index absent : absent_beams) input += absent <= input ? 1 : 0;
    return input;
  }

  bool failed = false;
  std::string error;  // of its search
  Header header;      // its source, times and band
  SearchSettings settings;
  Index window_spectra = 0;
  std::set<Index> absent_beams;                      // that never arrived, and so have no input
  Index candidates_logged = 0;                       // as the observation's record counts them
  std::map<Index, std::vector<LoggedTone>> windows;  // by first spectrum, and then by middle_hz
  bool on = false;                                   // its role, which find_cadences() sets
};

// The scans of one band and one target, in order of time.
using Cadence = std::vector<Scan>;

}  // namespace beamsift
