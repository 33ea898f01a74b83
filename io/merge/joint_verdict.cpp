#include "io/merge/joint_verdict.hpp"

#include <fmt/core.h>

#include <set>

#include "pipeline/beams/verdict.hpp"

namespace beamsift::io {

// Nodes that are not told their first beams may give several the same number.
void JointVerdict::map_beams(std::span<const NodeObservation* const> lookers) {
  std::vector<std::string> ids(lookers.size());
  std::ranges::transform(lookers, ids.begin(),
                         [](const NodeObservation* looker) { return looker->logged.id; });
  if (ids == mapped_) return;
  mapped_ = std::move(ids);

  std::map<Place, std::optional<SkyPosition>> beams;
  for (const NodeObservation* looker : lookers) {
    const LoggedObservation& logged = looker->logged;
    for (std::size_t i = 0; i < logged.beams.size(); ++i)
      beams.emplace(Place{logged.beams[i], logged.id},
                    i < logged.positions.size() ? logged.positions[i] : std::nullopt);
  }
  places_.clear();
  std::vector<std::optional<Header>> headers;
  BeamSettings settings{.coincidence = settings_.coincidence,
                        .cancel = false,
                        .neighbour_deg = settings_.neighbour_deg,
                        .max_beams = settings_.max_beams};
  for (auto [place, position] : beams) {
    if (place.first >= 0 && place.first < std::ssize(settings_.positions))
      position = settings_.positions[place.first];
    if (place.first == settings_.incoherent) settings.incoherent = std::ssize(places_);
    headers.emplace_back(position ? Header{.ra_deg = position->ra_deg, .dec_deg = position->dec_deg}
                                  : Header{});
    places_.push_back(place);
  }
  field_.emplace(std::ssize(places_), settings, headers);
}

Json JointVerdict::judge(std::span<const NodeLine* const> members,
                         std::vector<const NodeObservation*> lookers) {
  for (const NodeLine* member : members) lookers.push_back(member->from.get());
  const auto id_of = [](const NodeObservation* looker) -> const std::string& { return looker->logged.id; };
  std::ranges::sort(lookers, {}, id_of);
  lookers.erase(std::ranges::unique(lookers, {}, id_of).begin(), lookers.end());
  map_beams(lookers);

  const NodeLine& lead = *members.front();
  const auto index_of = [&](const NodeLine& member, Index beam) {
    const auto found = std::ranges::lower_bound(places_, Place{beam, member.from->logged.id});
    return std::min(found - places_.begin(), std::ssize(places_) - 1);
  };
  std::vector<Sighting> sightings(places_.size(), {Sighting::Kind::summed, 0});
  std::multimap<Index, Json> beams;
  std::set<std::string> nodes;
  Json sources = Json::array();
  std::string veto;
  for (const NodeLine* member : members) {
    const LoggedLine& line = member->line;
    const std::string& node = member->from->node;
    nodes.insert(node);
    sources.push_back({{"node", node},
                       {"id", line.id},
                       {"observation", line.observation},
                       {"verdict", line.verdict},
                       {"snr", line.snr}});
    for (const auto& [beam, snr] : line.beams) {
      sightings[index_of(*member, beam)] = {Sighting::Kind::fitted, snr};
      beams.emplace(beam, Json{{"beam", beam}, {"snr", snr}, {"node", node}});
    }
    // That node has looked under the threshold in its own beams.
    if (veto.empty() && line.verdict == "rfi" && line.snr >= lead.line.snr / 2)
      veto = fmt::format("on node {}: {}", node, line.reason);
  }

  Json record = Json::parse(lead.text);
  const Index beam = lead.line.best_beam().value_or(lead.from->logged.beams.front());
  if (lead.line.beam) record["beam"] = beam;
  record["beams"] = Json::array();
  for (auto& [number, entry] : beams) record["beams"].push_back(std::move(entry));
  std::string reason = lead.line.reason;
  if (lead.line.candidate() && settings_.coincidence) {
    const Coincidence coincidence(*field_, sightings, index_of(lead, beam));
    if (coincidence.vetoed) veto = coincidence.reason;
    if (!veto.empty()) {
      record["verdict"] = "rfi";
      reason = veto;
    }
  }
  record["reason"] = fmt::format("{}; merged from published lines only: in {} of {} beams, on {} node(s)",
                                 reason, beams.size(), places_.size(), nodes.size());
  record["node"] = lead.from->node;
  record["members"] = std::move(sources);
  return record;
}

}  // namespace beamsift::io
