#include "io/logs/logged_scans.hpp"

#include <spdlog/spdlog.h>

#include <set>

#include "io/logs/field_records.hpp"
#include "io/logs/log_files.hpp"
#include "io/logs/records.hpp"
#include "io/logs/searched_files.hpp"
#include "pipeline/drift/fields.hpp"

namespace beamsift::io {
namespace {

// The scan that an observation's record describes, without its tones. Returns nothing for another kind of
// search, or a search of a part of its time.
std::optional<Scan> scan_from(const Json& record) {
  Scan scan(logged_files_from(record));
  scan.failed = record.at("status") == "failed";
  scan.error = nullable<std::string>(record, "error").value_or("");
  scan.settings = settings_from(record);
  scan.settings.requested = {"drift"};
  scan.candidates_logged = record.at("candidates");
  if (scan.inputs.empty()) return std::nullopt;
  if (record.at("header").is_null()) return scan.is_stream() ? std::nullopt : std::optional(scan);
  scan.header = header_from(record.at("header"));
  const Json& plan = record.at("plan");
  // A cadence measures each scan again, in the windows that its whole search has.
  if (!scan.settings.part.whole()) {
    if (!plan.is_null() && plan.at("kind") == "drift")
      spdlog::warn("{}: its search with --from or --until is left out of the cadences", scan.name());
    return std::nullopt;
  }
  if (plan.is_null())
    return choose_search_kind(scan.header, {}).name == "drift" ? std::optional(scan) : std::nullopt;
  if (plan.at("kind") != "drift") return std::nullopt;
  scan.window_spectra = plan.at("window_spectra");
  for (const Json& gap : record.at("not_searched")) {
    if (gap.at("reason") == "this beam did not arrive in time")
      scan.absent_beams.insert(Index{gap.at("beam")});
  }
  return scan;
}

// Whether the later scan is a stream that was sent again, or a file that was searched again, in its old place
// or after a move.
bool same_data(const Scan& earlier, const Scan& later) {
  const bool same_input = std::ranges::find_first_of(earlier.inputs, later.inputs) != earlier.inputs.end();
  if (!earlier.opened() || !later.opened()) return same_input;
  const auto shape = [](const Header& header) {
    return std::tie(header.start_mjd, header.first_channel_mhz, header.channels, header.source);
  };
  const bool same_shape = shape(earlier.header) == shape(later.header);
  if (earlier.is_stream()) return same_input && same_shape;
  // A recorder may write each scan under the same name.
  if (same_input) return earlier.start_s() < later.end_s() && later.start_s() < earlier.end_s();
  std::error_code error;
  const bool same_content = !later.content.empty() && earlier.content == later.content;
  return same_shape && (same_content || !std::filesystem::exists(earlier.name(), error));
}

// Keeps the latest search of each scan's data. A search that failed does not replace one that did not.
class LatestScans {
 public:
  void add(Scan scan) {
    if (const auto known = by_id_.find(scan.observation); known != by_id_.end())
      scans_[known->second].reset();
    std::vector<std::size_t> repeated = neighbours_of(scan);
    std::erase_if(repeated, [&](std::size_t i) { return !scans_[i] || !same_data(*scans_[i], scan); });
    if (scan.failed && std::ranges::any_of(repeated, [&](std::size_t i) { return !scans_[i]->failed; }))
      return;
    for (const std::size_t i : repeated) scans_[i].reset();

    by_id_[scan.observation] = scans_.size();
    by_start_.emplace(std::pair(scan.header.start_mjd, scan.header.first_channel_mhz), scans_.size());
    for (const std::string& input : scan.inputs)
      by_input_.emplace(std::pair(input, scan.opened() ? scan.start_s() : -INFINITY), scans_.size());
    longest_s_ = std::max(longest_s_, scan.header.duration_s());
    scans_.emplace_back(std::move(scan));
  }

  std::vector<Scan> take() {
    std::vector<Scan> kept;
    for (std::optional<Scan>& scan : scans_) {
      if (scan) kept.push_back(std::move(*scan));
    }
    return kept;
  }

 private:
  // The places of all scans that could hold the same data: those with this scan's start and band, and those
  // that share an input with it and could overlap it in time.
  std::vector<std::size_t> neighbours_of(const Scan& scan) const {
    std::vector<std::size_t> places;
    const auto add_between = [&](const auto& index, const auto& first, const auto& last) {
      for (auto entry = index.lower_bound(first); entry != index.end() && entry->first <= last; ++entry)
        places.push_back(entry->second);
    };
    const std::pair start(scan.header.start_mjd, scan.header.first_channel_mhz);
    if (scan.opened()) add_between(by_start_, start, start);
    for (const std::string& input : scan.inputs) {
      const auto at = [&](double time_s) { return std::pair(input, time_s); };
      add_between(by_input_, at(-INFINITY), at(scan.opened() ? -INFINITY : INFINITY));
      if (scan.opened()) add_between(by_input_, at(scan.start_s() - longest_s_), at(scan.end_s()));
    }
    return places;
  }

  std::vector<std::optional<Scan>> scans_;
  std::map<std::string, std::size_t> by_id_;
  std::multimap<std::pair<double, double>, std::size_t> by_start_;
  std::multimap<std::pair<std::string, double>, std::size_t> by_input_;
  double longest_s_ = 0;
};

void add_logged_tone(Scan& scan, const Candidate& candidate) {
  const ToneValues& tone = tone_of(candidate);
  const double spectrum_s = scan.header.spectrum_s;
  const Index first = std::llround(candidate.time_s / spectrum_s - 0.5);
  scan.windows[first].push_back(
      {.id = candidate.id,
       .track_id = candidate.track_id,
       .group = candidate.group.empty() ? candidate.track_id : candidate.group,
       .verdict = candidate.verdict,
       .impulse = !candidate.is_candidate() && candidate.reason_code == Reason::impulse,
       .beam = candidate.beam == kBeamMean ? std::nullopt : std::optional(candidate.beam),
       .snr = candidate.snr,
       .window = {first, first + scan.window_spectra},
       .on = {std::llround(tone.on_s.low / spectrum_s), std::llround(tone.on_s.high / spectrum_s)},
       .middle_hz = 1e6 * candidate.frequency_mhz +
                    tone.drift_hz_s * 0.5 * static_cast<double>(scan.window_spectra - 1) * spectrum_s,
       .drift_hz_s = tone.drift_hz_s,
       .drift_error_hz_s = std::isnan(tone.drift_error_hz_s) ? 0 : tone.drift_error_hz_s,
       .width_hz = tone.width_hz});
}

}  // namespace

std::vector<Scan> read_scans(const std::filesystem::path& directory) {
  require_output_folder(directory);
  // The observations' records are read first, because an observation's candidates are on disk before its
  // record is.
  LatestScans latest;
  std::set<std::string> ended;
  read_log(directory, kObservations, [&](const std::string& line) {
    if (std::optional<Scan> scan = scan_from(Json::parse(line))) latest.add(std::move(*scan));
    ended.insert(observation_of(line));
  });

  std::vector<Scan> scans = latest.take();
  std::map<std::string, Scan*> by_id;
  for (Scan& scan : scans) {
    if (scan.window_spectra > 0) by_id[scan.observation] = &scan;
  }
  CandidateParser parser;
  read_log(directory, kCandidates, [&](const std::string& line) {
    const std::string id = observation_of(line);
    if (const auto found = by_id.find(id); found != by_id.end()) {
      const Candidate* candidate = parser.parse(line);
      if (candidate == nullptr || candidate->kind->name != "drift" ||
          std::isnan(tone_of(*candidate).on_s.low))
        return spdlog::warn("observation {}: skipping a line that is not a log record", id);
      add_logged_tone(*found->second, *candidate);
    } else if (!id.empty() && ended.insert(id).second) {
      spdlog::warn("observation {} has candidates but no record, and is left out", id);
    }
  });
  for (Scan& scan : scans) {
    for (auto& [first, tones] : scan.windows) std::ranges::stable_sort(tones, {}, &LoggedTone::middle_hz);
  }
  return scans;
}

}  // namespace beamsift::io
