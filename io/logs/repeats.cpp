#include "io/logs/repeats.hpp"

#include <algorithm>
#include <fstream>
#include <mutex>
#include <set>
#include <unordered_map>

#include "io/logs/log_index.hpp"
#include "io/logs/logged_observation.hpp"
#include "io/logs/output_folder.hpp"
#include "io/logs/same_data.hpp"

namespace beamsift::io {

// How often it asks whether another search of an observation's data has begun. Each question reads the index
// and the notes of running observations. The value is a judgement.
constexpr double kRelateAgainS = 1;
// Of the observations that share one key, only this many are compared: those that start nearest in time. Only
// a key that says little, such as a name that a recorder uses for every scan, has more. A judgement.
constexpr std::size_t kMostPerKey = 64;
// These bound the memory. Past either limit, everything is forgotten before another observation is taken up.
// A candidate takes about 700 bytes, so the candidates take about 70 MB.
constexpr std::size_t kMostSearchesHeld = 1024;
constexpr Index kMostSightingsHeld = 100'000;

// A logged candidate, which is called a sighting here.
struct FoundSignal {
  Candidate candidate;
  LogIndex::Position position;
  Index read_at = 0;  // the value of Searches::reads_ when it was read

  // Names its window. A tone has a candidate in each window. Two candidates of one window are different
  // signals, and all the pulses of a search count as one window.
  double window() const { return candidate.kind->window_s(candidate) > 0 ? candidate.time_s : 0; }
};

// One observation, as far as it has been read.
struct PastSearch {
  SearchFrame frame;
  std::map<std::string, SharedData> related;  // the observations of its data, by id
  std::optional<Instant> related_when;
  Index related_at = 0;

  std::unordered_map<std::string, FoundSignal> sightings;  // by id
  std::multimap<double, const FoundSignal*> by_key;        // by SearchKind::repeat_locus()
  double longest_window_s = 0;
  LogIndex::Position unread;
  Index read_at = 0;
  // For another search's sighting and a window of this search: the sighting here that it has been paired
  // with.
  std::map<std::pair<const FoundSignal*, double>, const FoundSignal*> paired;
};

namespace {

// A candidate of the beams' mean may list no beam, and then counts as seen in them all.
bool seen_in(const Candidate& candidate, Index beam) {
  return candidate.beam == beam || (candidate.beam == kBeamMean && candidate.beams.empty()) ||
         std::ranges::count(candidate.beams, beam, &BeamSnr::beam) > 0;
}

bool in_shared_beams(const Candidate& a, const Candidate& b, const SharedData& shared) {
  return std::ranges::any_of(
      shared.beams, [&](const auto& pair) { return seen_in(a, pair.first) && seen_in(b, pair.second); });
}

// Returns, for each window of `other`, the nearest sighting that is the same signal as `candidate`, if there
// is one.
std::map<double, const FoundSignal*> nearest_by_window(const Candidate& candidate, const SearchFrame& frame,
                                                       const PastSearch& other, double shift_s) {
  const auto [key, reach] = candidate.kind->repeat_locus(candidate, frame, other.longest_window_s, shift_s);
  std::map<double, const FoundSignal*> nearest;
  std::map<double, double> least;
  const auto end = other.by_key.upper_bound(key + reach);
  for (auto near = other.by_key.lower_bound(key - reach); near != end; ++near) {
    const FoundSignal& sighting = *near->second;
    if (sighting.candidate.kind != candidate.kind || sighting.candidate.id == candidate.id) continue;
    const std::optional<double> apart =
        candidate.kind->repeat_distance(candidate, frame, sighting.candidate, other.frame, shift_s);
    if (!apart || least.try_emplace(sighting.window(), INFINITY).first->second <= *apart) continue;
    least[sighting.window()] = *apart;
    nearest[sighting.window()] = &sighting;
  }
  return nearest;
}

// Whether two candidates agree to the last digit, as only fits of the same samples do.
bool same_measurement(const Candidate& a, const Candidate& b) {
  return a.snr == b.snr && a.mjd == b.mjd && a.frequency_mhz == b.frequency_mhz &&
         a.kind->slant(a) == b.kind->slant(b);
}

SearchFrame frame_of(const Json& record) { return {header_from(record.at("header")), settings_from(record)}; }

}  // namespace

class Repeats::Searches {
 public:
  Searches(std::filesystem::path directory, const OutputFolder* output)
      : directory_(std::move(directory)), output_(output) {}

  PastSearch& related_search(const std::string& observation) {
    if (!held_.contains(observation) &&
        (held_.size() > kMostSearchesHeld || sightings_ > kMostSightingsHeld)) {
      held_.clear();
      sightings_ = 0;
    }
    PastSearch& search = held_[observation];
    if (!search.related_when || seconds_between(*search.related_when, time_now()) > kRelateAgainS)
      relate(observation, search);
    return search;
  }

  std::vector<Twin> twins_of(const Candidate& candidate) {
    const std::lock_guard lock(mutex_);
    PastSearch& own = related_search(candidate.observation);
    if (own.related.empty() || candidate.verdict == Verdict::injection) return {};
    if (!own.sightings.contains(candidate.id)) read_new(candidate.observation, own);
    const auto found = own.sightings.find(candidate.id);
    if (found == own.sightings.end()) return {};
    const FoundSignal& sighting = found->second;

    std::map<LogIndex::Position, Twin> twins;
    for (const auto& [observation, shared] : own.related) {
      PastSearch& other = held_.at(observation);
      if (other.read_at < std::max(sighting.read_at, own.related_at)) read_new(observation, other);
      for (const auto& [window, twin] : nearest_by_window(candidate, own.frame, other, shared.shift_s)) {
        if (!in_shared_beams(candidate, twin->candidate, shared)) continue;
        if (!shared.certain && !same_measurement(candidate, twin->candidate)) continue;
        // Each must be the other's nearest, and be paired but once, so that of two close signals one is
        // never taken for a repeat of the other.
        if (nearest_by_window(twin->candidate, other.frame, own, -shared.shift_s)[sighting.window()] !=
                &sighting ||
            own.paired.try_emplace({twin, sighting.window()}, &sighting).first->second != &sighting)
          continue;
        twins[twin->position] = {twin->candidate, twin->position < sighting.position, shared.shift_s != 0};
      }
    }
    std::vector<Twin> ordered(twins.size());
    std::ranges::transform(twins, ordered.begin(), [](auto& entry) { return std::move(entry.second); });
    return ordered;
  }

 private:
  struct RunningNote {
    std::filesystem::file_time_type changed;
    Json record;
    std::vector<std::string> keys;
  };

  std::shared_ptr<LogIndex> index() const {
    return output_ != nullptr ? output_->index() : LogIndex::for_reading(directory_);
  }

  // This must come before any question to the index. A note is removed only once its record is logged, so in
  // that order no observation is missed.
  void read_running_notes() {
    std::map<std::string, RunningNote> notes;
    for (const std::filesystem::path& path : running_paths(directory_)) {
      std::error_code gone;
      const std::filesystem::file_time_type changed = std::filesystem::last_write_time(path, gone);
      if (auto known = running_.extract(path.filename()); known && known.mapped().changed == changed) {
        notes.insert(std::move(known));
        continue;
      }
      try {
        const Json record = Json::parse(std::ifstream(path));
        // A note with no plan has no candidates yet, and will be written again.
        if (!record.at("plan").is_null() && path.filename() == record.at("observation").get<std::string>())
          notes[path.filename()] = {changed, record, keys_of(record)};
      } catch (const Json::exception&) {
        continue;
      }
    }
    running_ = std::move(notes);
  }

  // Returns the observation's latest record that has a header, or null.
  Json record_of(const std::string& observation) const {
    if (const auto note = running_.find(observation); note != running_.end()) return note->second.record;
    const std::vector<Json> records = index()->records_of(observation);
    const auto last = std::find_if(records.rbegin(), records.rend(), [](const Json& record) {
      return !record.value("header", Json()).is_null();
    });
    return last == records.rend() ? Json() : *last;
  }

  std::set<std::string> observations_like(const Json& record) const {
    std::set<std::string> found;
    for (const std::string& key : keys_sought_by(record)) {
      std::multimap<double, std::string> by_distance;
      for (const auto& [observation, start_mjd] : index()->observations_with(key))
        by_distance.emplace(std::abs(start_mjd - start_mjd_of(record)), observation);
      for (std::size_t count = 0; const auto& [distance, observation] : by_distance) {
        if (count++ < kMostPerKey) found.insert(observation);
      }
      for (const auto& [observation, note] : running_) {
        if (std::ranges::count(note.keys, key) > 0) found.insert(observation);
      }
    }
    return found;
  }

  bool was_interrupted(const std::string& observation) const {
    return std::ranges::any_of(index()->records_of(observation),
                               [](const Json& record) { return record.value("interrupted", false); });
  }

  // Adds to `search.related` the observations that have searched the same data. An interrupted one is related
  // to itself, because a signal that the stop cut short gets another fit and id when the search goes on.
  void relate(const std::string& observation, PastSearch& search) {
    read_running_notes();
    try {
      const Json record = record_of(observation);
      for (const std::string& id : observations_like(record)) {
        if (search.related.contains(id) || (id == observation && !was_interrupted(id))) continue;
        const Json other = record_of(id);
        if (std::optional<SharedData> shared = shared_data(record, other)) {
          search.frame = frame_of(record);
          held_[id].frame = frame_of(other);
          search.related.emplace(id, std::move(*shared));
        }
      }
    } catch (const Json::exception&) {
      // A damaged record shows nothing to be a repeat.
    }
    search.related_when = time_now();
    search.related_at = ++reads_;
  }

  void read_new(const std::string& observation, PastSearch& search) {
    search.read_at = ++reads_;
    const auto add = [&](const Candidate& candidate, LogIndex::Position position) {
      if (candidate.verdict == Verdict::injection) return;
      const auto [entry, fresh] =
          search.sightings.try_emplace(candidate.id, FoundSignal{candidate, position, reads_});
      if (!fresh) return;
      search.by_key.emplace(candidate.kind->repeat_locus(candidate, search.frame, 0, 0).place,
                            &entry->second);
      search.longest_window_s = std::fmax(search.longest_window_s, candidate.kind->window_s(candidate));
      ++sightings_;
    };
    search.unread = index()->for_each_candidate(observation, search.unread, add);
  }

  std::filesystem::path directory_;
  const OutputFolder* output_;
  std::mutex mutex_;

  std::map<std::string, RunningNote> running_;
  std::map<std::string, PastSearch> held_;
  Index sightings_ = 0;
  Index reads_ = 0;
};

Repeats::Repeats(std::filesystem::path directory, const OutputFolder* output)
    : searches_(std::make_unique<Searches>(std::move(directory), output)) {}

Repeats::~Repeats() = default;

Repeats::Signal Repeats::signal_of(const Candidate& candidate) {
  return {candidate, searches_->twins_of(candidate)};
}

bool Repeats::Signal::is_shown(const CandidateFilter& filter, Prefer prefer) const {
  return filter.passes(candidate) && std::ranges::none_of(twins, [&](const Twin& twin) {
           const bool goes_before = twin.candidate.is_candidate() == candidate.is_candidate()
                                        ? twin.earlier == (prefer == Prefer::first)
                                        : twin.candidate.is_candidate();
           return goes_before && filter.passes(twin.candidate);
         });
}

}  // namespace beamsift::io
