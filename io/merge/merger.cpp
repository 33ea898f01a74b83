#include "io/merge/merger.hpp"

#include "io/logs/log_index.hpp"
#include "io/logs/log_reader.hpp"
#include "io/logs/same_data.hpp"
#include "pipeline/cutout/excerpt.hpp"

namespace beamsift::io {
namespace {

// These bound the memory, and are judgements. A twin of an event older than the last kMostRecent is logged on
// its own. With more than kMostWaiting arrivals, the oldest are given out before their time.
constexpr std::size_t kMostRecent = 50000;
constexpr std::size_t kMostWaiting = 500000;
// A late candidate is logged on its own if it is this many times as strong as the `rfi` that its event was
// logged as, since that would have been too weak to veto it (see kVetoShare in joint_verdict.cpp).
constexpr double kOutshinesRfi = 2;

// Is lowest for the primary member of an event. That is the strongest, but a candidate of the beams' mean
// only if no single beam has one.
auto primary_rank(const NodeCandidate* member) {
  return std::tuple(member->candidate.beam == kBeamMean, -member->candidate.snr,
                    std::string_view(member->candidate.id));
}

// Whether the observation was looking where and when the candidate is.
bool covers(const LoggedObservation& observation, const Candidate& candidate) {
  const Header& header = observation.header;
  const double time_s = seconds_into(header, candidate.mjd);
  const Bounds band = candidate.kind->band(candidate);
  const double channel = header.channel_at((band.low + band.high) / 2);
  return observation.kind == candidate.kind && time_s >= 0 &&
         (header.spectra == 0 || time_s <= header.duration_s()) && channel >= -1 &&
         channel <= static_cast<double>(header.channels);
}

// Returns a record's text without its count of candidates, which differs in the merged log.
std::string record_text(Json record) {
  record.erase("candidates");
  return to_line(record);
}

// A candidate that came late is a member of no event, so the index's cache must remember it under this key.
std::string late_key(const std::string& id) { return "late " + id; }

}  // namespace

Merger::Merger(OutputFolder& folder, const BeamSettings& beams, double wait_s, Output output)
    : folder_(folder), wait_s_(wait_s), output_(std::move(output)), verdict_(beams) {
  std::deque<std::string> last;
  read_backwards(folder.directory(), kCandidates, {}, [&](std::string_view text) {
    last.emplace_front(text);
    return last.size() < kMostRecent;
  });
  for (const std::string& text : last) {
    const Candidate* candidate = parser_.parse(text);
    if (candidate == nullptr) continue;
    std::set<std::string> observations;
    for (const Json& member : Json::parse(text).value("members", Json::array()))
      observations.insert(member.at("observation").get<std::string>());
    remember(*candidate, std::move(observations));
  }
}

void Merger::remember(const Candidate& event, std::set<std::string> observations) {
  Held& held = recent_.emplace_back();
  held.candidate = event;
  held.entry = by_key_[event.kind].emplace(event.kind->event_locus(event, {}).place, &held);
  held.settled = true;
  held.observations = std::move(observations);
  if (recent_.size() <= kMostRecent) return;
  by_key_[recent_.front().candidate.kind].erase(recent_.front().entry);
  recent_.pop_front();
}

std::shared_ptr<NodeObservation> Merger::note(Json& record, const std::string& node, Index first_beam,
                                              double now_s) {
  // The record is read before its beams are renumbered, since positions go by the node's own numbers.
  std::optional<LoggedObservation> logged = LoggedObservation::from(record);
  record["node"] = node;
  for (Json& beam : record.at("beams")) beam = beam.get<Index>() + first_beam;
  for (Json& gap : record.at("not_searched")) {
    if (!gap.at("beam").is_null()) gap["beam"] = gap["beam"].get<Index>() + first_beam;
  }
  if (!logged) return nullptr;
  for (Index& beam : logged->beams) beam += first_beam;
  const std::string id = logged->id;
  return observations_[id] =
             std::make_shared<NodeObservation>(NodeObservation{node, record, std::move(*logged), now_s});
}

bool Merger::is_new_record(const Json& record) const {
  const std::string text = record_text(record);
  return !waiting_.contains(text) &&
         std::ranges::count(folder_.index()->records_of(record.at("observation")), text, record_text) == 0;
}

// Whether one of the two has the verdict `candidate`, and the other is what an earlier search of the same
// data took for interference.
bool Merger::lifts_veto(const Held& held, const Held& other) const {
  if (held.candidate.is_candidate() == other.candidate.is_candidate()) return false;
  const auto same = [&](const Json& record) { return shared_data(held.from->record, record).has_value(); };
  if (other.from) return same(other.from->record);
  return held.candidate.is_candidate() && std::ranges::any_of(other.observations, [&](const std::string& id) {
           return same(find_record(folder_.directory(), id).value_or(Json()));
         });
}

void Merger::take(Index number, std::string_view message, double now_s) try {
  const std::size_t end = std::min(message.find('\n'), message.size());
  Json envelope = Json::parse(message.substr(0, end));
  const Index first_beam = envelope.at("first_beam");
  std::shared_ptr<NodeObservation> from;
  for (Json& record : envelope.at("observations")) {
    from = note(record, envelope.at("node"), first_beam, now_s);
    if (envelope.at("about") == "endings" && is_new_record(record)) {
      waiting_.insert(record_text(record));
      arrivals_.push_back({number, now_s + wait_s_, nullptr, record});
    }
  }
  for_each_line(message.substr(std::min(end + 1, message.size())), [&](std::string_view text) {
    const Candidate* candidate = parser_.parse(text);
    // A message that had no room for the record follows a message that has it.
    if (candidate != nullptr && !from && observations_.contains(candidate->observation))
      from = observations_.at(candidate->observation);
    if (candidate == nullptr || !from || candidate->kind != from->logged.kind) {
      return oddities_.add("unreadable", fmt::format("message {}: skipping a line that is damaged, or whose "
                                                     "observation is not in its node's logs",
                                                     number));
    }
    // A message may come again.
    if (waiting_.contains(candidate->id) || folder_.index()->has_member(candidate->id) ||
        folder_.recall(late_key(candidate->id)))
      return;
    auto held = std::make_unique<Held>(Held{{from, *candidate, std::string(text)}});
    if (held->candidate.beam != kBeamMean) held->candidate.beam += first_beam;
    for (BeamSnr& beam : held->candidate.beams) beam.beam += first_beam;
    hold(std::move(held), number, now_s);
  });
} catch (const Json::exception& error) {
  oddities_.add("unreadable",
                fmt::format("message {} is not from a node, and is skipped: {}", number, error.what()));
}

void Merger::hold(std::unique_ptr<Held> held, Index number, double now_s) {
  const Candidate& candidate = held->candidate;
  for (Held* event : twins_of(*held, true)) {
    if (candidate.is_candidate() && !event->candidate.is_candidate() &&
        candidate.snr > kOutshinesRfi * event->candidate.snr)
      continue;
    event->observations.insert(candidate.observation);
    folder_.remember(late_key(candidate.id), "");
    return oddities_.add(
        "late", fmt::format("node {}: {} came after its event had been written as {}; raise nats.wait_s",
                            held->from->node, candidate.id, event->candidate.id));
  }
  waiting_.insert(candidate.id);
  held->entry = by_key_[candidate.kind].emplace(
      candidate.kind->event_locus(candidate, held->from->logged).place, held.get());
  arrivals_.push_back({number, now_s + wait_s_, std::move(held)});
}

// Two candidates of one observation are never twins, since its search has already told them apart. Nor has a
// test signal any twin, since it is in one beam.
std::vector<Merger::Held*> Merger::twins_of(const Held& held, bool given_out) {
  const Candidate& candidate = held.candidate;
  const ByKey& index = by_key_[candidate.kind];
  const auto [key, reach] = candidate.kind->event_locus(candidate, held.from->logged);
  std::vector<Held*> twins;
  const auto end = index.upper_bound(key + reach);
  for (auto near = index.lower_bound(key - reach); near != end; ++near) {
    Held& other = *near->second;
    if (other.settled == given_out && other.candidate.observation != candidate.observation &&
        !other.observations.contains(candidate.observation) && candidate.verdict != Verdict::injection &&
        other.candidate.verdict != Verdict::injection &&
        candidate.kind->same_event(candidate, other.candidate, held.from->logged) && !lifts_veto(held, other))
      twins.push_back(&other);
  }
  std::ranges::sort(twins, {}, primary_rank);
  return twins;
}

// A track or a group keeps the name that an earlier event gave it, even if another node had that event's
// primary member. It is empty if the primary member, which is the first, has none.
std::string Merger::joint_name(Names& names, const std::vector<Held*>& members, std::string Candidate::*field,
                               double until_s) {
  std::string name = members.front()->candidate.*field;
  if (name.empty()) return name;
  const auto known = std::ranges::find_if(
      members, [&](const Held* member) { return names.contains(member->candidate.*field); });
  if (known != members.end()) name = names.at((*known)->candidate.*field).first;
  for (const Held* member : members) {
    if (!(member->candidate.*field).empty()) names[member->candidate.*field] = {name, until_s};
  }
  return name;
}

// Gives out the event of the best candidate among `due` and its twins. `due` may turn out not to belong to
// that event, so the caller repeats this until it is settled.
void Merger::give_out(Held& due) {
  Held* primary = &due;
  if (const std::vector<Held*> twins = twins_of(due, false); !twins.empty())
    primary = std::ranges::min(primary, twins.front(), {}, primary_rank);
  std::vector<Held*> members{primary};
  std::set<std::string> represented{primary->candidate.observation};
  for (Held* twin : twins_of(*primary, false)) {
    if (represented.insert(twin->candidate.observation).second) members.push_back(twin);
  }
  std::ranges::sort(members, {}, primary_rank);
  primary = members.front();

  JointVerdict::Observers observers;
  for (const auto& [id, observation] : observations_) {
    if (covers(observation->logged, primary->candidate)) observers.emplace(id, observation.get());
  }
  const double until_s = due.from->heard_s + 2 * primary->candidate.kind->window_s(primary->candidate);
  const LoggedCandidate event =
      verdict_.judge(std::vector<const NodeCandidate*>(members.begin(), members.end()), std::move(observers),
                     joint_name(tracks_, members, &Candidate::track_id, until_s),
                     joint_name(groups_, members, &Candidate::group, until_s));
  output_.event(primary->from->record, event);
  remember(event.candidate, std::move(represented));
  for (Held* member : members) {
    by_key_[member->candidate.kind].erase(member->entry);
    member->settled = true;
  }
}

bool Merger::settle(double now_s) {
  constexpr int kAtOnce = 2000;
  for (int done = 0;
       !arrivals_.empty() && (arrivals_.front().due_s <= now_s || arrivals_.size() > kMostWaiting);) {
    if (++done > kAtOnce) return true;
    Arrival& first = arrivals_.front();
    waiting_.erase(first.held ? first.held->candidate.id : record_text(first.record));
    if (!first.held) output_.record(std::move(first.record));
    while (first.held && !first.held->settled) give_out(*first.held);
    arrivals_.pop_front();
  }
  // An observation that has missed three announcements has ended, or its node has stopped.
  const double long_ago_s = now_s - wait_s_ - 3 * kAnnounceS;
  std::erase_if(observations_, [&](const auto& entry) { return entry.second->heard_s < long_ago_s; });
  for (Names* names : {&tracks_, &groups_})
    std::erase_if(*names, [&](const auto& entry) { return entry.second.second < long_ago_s; });
  return false;
}

void Merger::forget_numbers(Index first) {
  for (Arrival& arrival : arrivals_) arrival.number = first;
}

std::optional<Index> Merger::first_unsettled() const {
  return arrivals_.empty() ? std::nullopt : std::optional(arrivals_.front().number);
}

}  // namespace beamsift::io
