#include "io/merge/merger.hpp"

#include "io/logs/log_index.hpp"
#include "io/logs/log_pages.hpp"
#include "io/logs/same_data.hpp"
#include "pipeline/cutout/excerpt.hpp"

namespace beamsift::io {
namespace {

constexpr std::size_t kMostRecent = 50000;
constexpr std::size_t kMostWaiting = 500000;

// Lowest for the line that leads: the strongest, and the mean's only if no beam has one.
auto lead_rank(const NodeLine* member) {
  return std::tuple(member->line.beam == kBeamMean, -member->line.snr, std::string_view(member->line.id));
}

// Whether the observation was looking where and when the candidate is.
bool covers(const LoggedObservation& observation, const Candidate& line) {
  const Header& header = observation.header;
  const double time_s = seconds_into(header, line.mjd);
  const Bounds band = line.kind->band(line);
  const double channel = header.channel_at((band.low + band.high) / 2);
  return observation.kind == line.kind && time_s >= 0 &&
         (header.spectra == 0 || time_s <= header.duration_s()) && channel >= -1 &&
         channel <= static_cast<double>(header.channels);
}

// The merged log has another count.
std::string ending_text(Json ending) {
  ending.erase("candidates");
  return to_line(ending);
}

// A line that came late is in no event, so the index's cache must remember it.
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
    const Candidate* line = parser_.parse(text);
    if (line == nullptr) continue;
    std::vector<std::string> observations;
    for (const Json& member : Json::parse(text).value("members", Json::array()))
      observations.push_back(member.at("observation"));
    remember(*line, std::move(observations));
  }
}

void Merger::remember(const Candidate& event, std::vector<std::string> observations) {
  Held& held = recent_.emplace_back();
  held.line = event;
  held.place = index_of(event).emplace(event.kind->event_locus(event, {}).place, &held);
  held.settled = true;
  held.observations = std::move(observations);
  if (recent_.size() <= kMostRecent) return;
  index_of(recent_.front().line).erase(recent_.front().place);
  recent_.pop_front();
}

std::shared_ptr<NodeObservation> Merger::note(Json& record, const std::string& node, Index first_beam,
                                              double now_s) {
  // Positions are read by the node's own numbers.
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

bool Merger::is_new_line(const std::string& id) const {
  return !waiting_.contains(id) && !folder_.index()->has_member(id) && !folder_.recall(late_key(id));
}

bool Merger::is_new_ending(const Json& record) const {
  const std::string text = ending_text(record);
  return !waiting_.contains(text) &&
         std::ranges::count(folder_.index()->records_of(record.at("observation")), text, ending_text) == 0;
}

// Whether one is a candidate, and the other is what an earlier search of the same data took for interference.
bool Merger::lifts_veto(const Held& held, const Held& other) const {
  if (held.line.is_candidate() == other.line.is_candidate()) return false;
  const auto same = [&](const Json& record) { return shared_data(held.from->record, record).has_value(); };
  if (other.from) return same(other.from->record);
  return held.line.is_candidate() && std::ranges::any_of(other.observations, [&](const std::string& id) {
           return same(find_record(folder_.directory(), id).value_or(Json()));
         });
}

void Merger::take(Index number, std::string_view message, double now_s) try {
  const std::size_t end = std::min(message.find('\n'), message.size());
  Json head = Json::parse(message.substr(0, end));
  const Index first_beam = head.at("first_beam");
  std::shared_ptr<NodeObservation> from;
  for (Json& record : head.at("observations")) {
    from = note(record, head.at("node"), first_beam, now_s);
    if (head.at("about") == "endings" && is_new_ending(record)) {
      waiting_.insert(ending_text(record));
      arrivals_.push_back({number, now_s + wait_s_, nullptr, record});
    }
  }
  for_each_line(message.substr(std::min(end + 1, message.size())), [&](std::string_view text) {
    const Candidate* line = parser_.parse(text);
    // A message that has no room for the record follows one that has it.
    if (line != nullptr && !from && observations_.contains(line->observation))
      from = observations_.at(line->observation);
    if (line == nullptr || !from || line->kind != from->logged.kind) {
      return oddities_.add("unreadable", fmt::format("message {}: skipping a line that is damaged, or whose "
                                                     "observation is not in its node's logs",
                                                     number));
    }
    if (!is_new_line(line->id)) return;
    auto held = std::make_unique<Held>(Held{{from, *line, std::string(text)}});
    if (held->line.beam != kBeamMean) held->line.beam += first_beam;
    for (BeamSnr& beam : held->line.beams) beam.beam += first_beam;
    hold(std::move(held), number, now_s);
  });
} catch (const Json::exception& error) {
  oddities_.add("unreadable",
                fmt::format("message {} is not from a node, and is skipped: {}", number, error.what()));
}

void Merger::hold(std::unique_ptr<Held> held, Index number, double now_s) {
  const Candidate& line = held->line;
  for (Held* event : twins_of(*held, true)) {
    // A candidate is not lost to interference that is much weaker.
    if (line.is_candidate() && !event->line.is_candidate() && line.snr > 2 * event->line.snr) continue;
    event->observations.push_back(line.observation);
    folder_.remember(late_key(line.id), "");
    return oddities_.add(
        "late", fmt::format("node {}: {} came after its event had been written as {}; raise nats.wait_s",
                            held->from->node, line.id, event->line.id));
  }
  waiting_.insert(line.id);
  held->place = index_of(line).emplace(line.kind->event_locus(line, held->from->logged).place, held.get());
  arrivals_.push_back({number, now_s + wait_s_, std::move(held)});
}

// One observation's lines are separate signals by construction, and an injection is in one beam.
std::vector<Merger::Held*> Merger::twins_of(const Held& held, bool given_out) {
  const Candidate& line = held.line;
  const ByKey& index = index_of(line);
  const auto [key, reach] = line.kind->event_locus(line, held.from->logged);
  std::vector<Held*> twins;
  const auto end = index.upper_bound(key + reach);
  for (auto near = index.lower_bound(key - reach); near != end; ++near) {
    Held& other = *near->second;
    if (other.settled == given_out && other.line.observation != line.observation &&
        std::ranges::count(other.observations, line.observation) == 0 && line.verdict != Verdict::injection &&
        other.line.verdict != Verdict::injection &&
        line.kind->same_event(line, other.line, held.from->logged) && !lifts_veto(held, other))
      twins.push_back(&other);
  }
  std::ranges::sort(twins, {}, lead_rank);
  return twins;
}

// Gives out the event of the strongest of its twins, which it may turn out not to belong to.
void Merger::give_out(Held& due) {
  Held* lead = &due;
  if (const std::vector<Held*> twins = twins_of(due, false); !twins.empty())
    lead = std::ranges::min(lead, twins.front(), {}, lead_rank);
  std::vector<Held*> members{lead};
  for (Held* twin : twins_of(*lead, false)) {
    const auto observation = [](const Held* member) -> const std::string& {
      return member->line.observation;
    };
    if (std::ranges::count(members, twin->line.observation, observation) == 0) members.push_back(twin);
  }
  std::ranges::sort(members, {}, lead_rank);
  lead = members.front();

  std::vector<const NodeObservation*> lookers;
  for (const auto& [id, observation] : observations_) {
    if (covers(observation->logged, lead->line)) lookers.push_back(observation.get());
  }
  // Another node may have led in the window before.
  const auto known = std::ranges::find_if(
      members, [&](const Held* member) { return tracks_.contains(member->line.track_id); });
  const std::string track =
      known != members.end() ? tracks_.at((*known)->line.track_id).first : lead->line.track_id;
  std::vector<std::string> observations;
  for (const Held* member : members) {
    observations.push_back(member->line.observation);
    if (!track.empty())
      tracks_[member->line.track_id] = {track, due.from->heard_s + 2 * lead->line.kind->window_s(lead->line)};
  }
  const LoggedCandidate event =
      verdict_.judge(std::vector<const NodeLine*>(members.begin(), members.end()), std::move(lookers), track);
  output_.line(lead->from->record, event);
  remember(event.candidate, std::move(observations));
  for (Held* member : members) {
    index_of(member->line).erase(member->place);
    member->settled = true;
  }
}

bool Merger::settle(double now_s) {
  constexpr int kAtOnce = 2000;
  for (int done = 0;
       !arrivals_.empty() && (arrivals_.front().due_s <= now_s || arrivals_.size() > kMostWaiting);) {
    if (++done > kAtOnce) return true;
    Arrival& first = arrivals_.front();
    waiting_.erase(first.line ? first.line->line.id : ending_text(first.ending));
    if (!first.line) output_.ending(std::move(first.ending));
    while (first.line && !first.line->settled) give_out(*first.line);
    arrivals_.pop_front();
  }
  const double long_ago_s = now_s - wait_s_ - 3 * kAnnounceS;
  std::erase_if(observations_, [&](const auto& entry) { return entry.second->heard_s < long_ago_s; });
  std::erase_if(tracks_, [&](const auto& entry) { return entry.second.second < long_ago_s; });
  return false;
}

void Merger::forget_numbers(Index first) {
  for (Arrival& arrival : arrivals_) arrival.number = first;
}

std::optional<Index> Merger::first_unsettled() const {
  return arrivals_.empty() ? std::nullopt : std::optional(arrivals_.front().number);
}

}  // namespace beamsift::io
