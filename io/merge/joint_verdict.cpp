#include "io/merge/joint_verdict.hpp"

#include <fmt/core.h>

#include <set>

#include "pipeline/beams/verdict.hpp"

namespace beamsift::io {
namespace {

// Bands that only overlap at their edges are different ones.
bool share_band(const Header* a, const Header* b) {
  const auto holds_middle = [](const Header* outer, const Header* inner) {
    const double channel =
        outer->channel_at(inner->frequency_mhz(static_cast<double>(inner->channels - 1) / 2));
    return channel > -0.5 && channel < static_cast<double>(outer->channels) - 0.5;
  };
  return holds_middle(a, b) || holds_middle(b, a);
}

}  // namespace

// Nodes that are not told their first beams may give several the same number.
void JointVerdict::map_beams(std::span<const NodeObservation* const> lookers) {
  std::vector<std::string> ids(lookers.size());
  std::ranges::transform(lookers, ids.begin(),
                         [](const NodeObservation* looker) { return looker->logged.id; });
  if (ids == mapped_) return;
  mapped_ = std::move(ids);

  struct Beam {
    const Header* header;
    std::optional<SkyPosition> position;
  };
  std::map<Place, Beam> beams;
  for (const NodeObservation* looker : lookers) {
    const LoggedObservation& logged = looker->logged;
    for (std::size_t i = 0; i < logged.beams.size(); ++i)
      beams.emplace(Place{logged.beams[i], logged.id},
                    Beam{&logged.header, i < logged.positions.size() ? logged.positions[i] : std::nullopt});
  }
  places_.clear();
  std::vector<std::optional<Header>> headers;
  std::vector<std::vector<const Header*>> bands;  // of each of `headers`
  std::multimap<Index, Index> by_number;
  BeamSettings settings{.coincidence = settings_.coincidence,
                        .cancel = false,
                        .neighbour_deg = settings_.neighbour_deg,
                        .max_beams = settings_.max_beams};
  for (const auto& entry : beams) {
    const Index number = entry.first.first;
    const auto [first, last] = by_number.equal_range(number);
    const auto same = std::find_if(first, last, [&](const auto& other) {
      return std::ranges::none_of(bands[other.second], std::bind_front(share_band, entry.second.header));
    });
    const Index index = same != last ? same->second : std::ssize(headers);
    if (same == last) {
      const std::optional<SkyPosition> position = number >= 0 && number < std::ssize(settings_.positions)
                                                      ? settings_.positions[number]
                                                      : entry.second.position;
      if (number == settings_.incoherent) settings.incoherent = index;
      headers.emplace_back(position ? Header{.ra_deg = position->ra_deg, .dec_deg = position->dec_deg}
                                    : Header{});
      bands.emplace_back();
      by_number.emplace(number, index);
    }
    bands[index].push_back(entry.second.header);
    places_.emplace(entry.first, index);
  }
  field_.emplace(std::ssize(headers), settings, headers);
}

LoggedCandidate JointVerdict::judge(std::span<const NodeLine* const> members,
                                    std::vector<const NodeObservation*> lookers,
                                    const std::string& track_id) {
  for (const NodeLine* member : members) lookers.push_back(member->from.get());
  const auto id_of = [](const NodeObservation* looker) -> const std::string& { return looker->logged.id; };
  std::ranges::sort(lookers, {}, id_of);
  const auto same = [&](const NodeObservation* a, const NodeObservation* b) { return id_of(a) == id_of(b); };
  lookers.erase(std::unique(lookers.begin(), lookers.end(), same), lookers.end());
  map_beams(lookers);

  const NodeLine& lead = *members.front();
  const auto index_of = [&](const NodeLine& member, Index beam) {
    const auto found = places_.lower_bound({beam, member.from->logged.id});
    return (found != places_.end() ? found : std::prev(found))->second;
  };
  std::vector<Sighting> sightings(field_->count, {Sighting::Kind::summed, 0});
  std::map<Index, Json> beams;  // by place
  std::set<std::string> nodes;
  Json sources = Json::array();
  std::string veto;
  for (const NodeLine* member : members) {
    const Candidate& line = member->line;
    const std::string& node = member->from->node;
    nodes.insert(node);
    sources.push_back({{"node", node},
                       {"id", line.id},
                       {"observation", line.observation},
                       {"verdict", line.verdict_name()},
                       {"snr", line.snr}});
    for (const auto& [beam, snr] : line.beams) {
      const Index place = index_of(*member, beam);
      if (beams.contains(place) && beams[place]["snr"] >= snr) continue;
      sightings[place] = {Sighting::Kind::fitted, snr};
      beams[place] = {{"beam", beam}, {"snr", snr}, {"node", node}};
    }
    // That node has looked under the threshold in its own beams.
    if (veto.empty() && line.verdict == Verdict::rfi && line.snr >= lead.line.snr / 2)
      veto = fmt::format("on node {}: {}", node, line.reason);
  }

  Candidate merged = lead.line;
  const Index beam = merged.best_beam() != kBeamMean ? merged.best_beam() : lead.from->logged.beams.front();
  if (merged.is_candidate() && settings_.coincidence) {
    const Coincidence coincidence(*field_, sightings, index_of(lead, beam));
    if (coincidence.vetoed) veto = coincidence.reason;
    if (!veto.empty()) merged.veto(Reason::other_beams, veto);
  }
  merged.reason += fmt::format("; merged from published lines only: in {} of {} beams, on {} node(s)",
                               beams.size(), sightings.size(), nodes.size());
  merged.beams.clear();
  Json listed = Json::array();
  for (auto& [place, entry] : beams) {
    merged.beams.push_back({entry.at("beam"), entry.at("snr")});
    listed.push_back(std::move(entry));
  }

  // The node's own text is the start, since it may have keys that this release does not know.
  Json record = Json::parse(lead.text);
  if (merged.beam != kBeamMean) record["beam"] = beam;
  if (!merged.track_id.empty()) record["track_id"] = merged.track_id = track_id;
  record.update({{"verdict", merged.verdict_name()},
                 {"reason", merged.reason},
                 {"beams", listed},
                 {"node", lead.from->node},
                 {"members", sources}});
  return LoggedCandidate::of(std::move(merged), record);
}

}  // namespace beamsift::io
