#include "io/merge/joint_verdict.hpp"

#include <fmt/core.h>

#include <set>

#include "pipeline/beams/verdict.hpp"

namespace beamsift::io {
namespace {

// A member that is `rfi` vetoes the event if it has at least this share of the primary member's S/N. A lower
// share would let weak interference veto a strong signal. The value is a judgement, not a measurement.
constexpr double kVetoShare = 0.5;

// Whether either band holds the middle of the other. Bands that only overlap at their edges are different.
bool share_band(const Header* a, const Header* b) {
  const auto holds_middle = [](const Header* outer, const Header* inner) {
    const double channel =
        outer->channel_at(inner->frequency_mhz(static_cast<double>(inner->channels - 1) / 2));
    return channel > -0.5 && channel < static_cast<double>(outer->channels) - 0.5;
  };
  return holds_middle(a, b) || holds_middle(b, a);
}

}  // namespace

// Nodes that are not told their first beams may give several beams the same number. So two beams with one
// number count as one only if their bands differ.
void JointVerdict::map_beams(const Observers& observers) {
  std::vector<std::string> ids(observers.size());
  std::ranges::transform(observers, ids.begin(), &Observers::value_type::first);
  if (ids == mapped_) return;
  mapped_ = std::move(ids);

  struct Beam {
    const Header* header;
    std::optional<SkyPosition> position;
  };
  std::map<BeamKey, Beam> beams;
  for (const auto& [id, observer] : observers) {
    const LoggedObservation& logged = observer->logged;
    for (std::size_t i = 0; i < logged.beams.size(); ++i)
      beams.emplace(BeamKey{logged.beams[i], id},
                    Beam{&logged.header, i < logged.positions.size() ? logged.positions[i] : std::nullopt});
  }
  indices_.clear();
  std::vector<std::optional<Header>> headers;
  std::vector<std::vector<const Header*>> bands;  // of each of `headers`
  std::multimap<Index, Index> by_number;
  BeamSettings settings{.coincidence = settings_.coincidence,
                        .cancel = false,
                        .neighbour_deg = settings_.neighbour_deg,
                        .max_beams = settings_.max_beams,
                        .width_deg = settings_.width_deg};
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
    indices_.emplace(entry.first, index);
  }
  field_.emplace(std::ssize(headers), settings, headers);
}

LoggedCandidate JointVerdict::judge(std::span<const NodeCandidate* const> members, Observers observers,
                                    const std::string& track_id, const std::string& group) {
  for (const NodeCandidate* member : members) observers.emplace(member->from->logged.id, member->from.get());
  map_beams(observers);

  const NodeCandidate& primary = *members.front();
  const auto index_of = [&](const NodeCandidate& member, Index beam) {
    const auto found = indices_.lower_bound({beam, member.from->logged.id});
    return (found != indices_.end() ? found : std::prev(found))->second;
  };
  std::vector<Sighting> sightings(field_->count, {Sighting::Kind::summed, 0});
  std::map<Index, Json> beams;  // by index in `field_`
  std::set<std::string> nodes;
  Json sources = Json::array();
  std::string veto;
  for (const NodeCandidate* member : members) {
    const Candidate& candidate = member->candidate;
    const std::string& node = member->from->node;
    nodes.insert(node);
    sources.push_back({{"node", node},
                       {"id", candidate.id},
                       {"observation", candidate.observation},
                       {"verdict", candidate.verdict_name()},
                       {"snr", candidate.snr}});
    for (const auto& [beam, snr] : candidate.beams) {
      const Index index = index_of(*member, beam);
      if (beams.contains(index) && beams[index]["snr"] >= snr) continue;
      sightings[index] = {Sighting::Kind::fitted, snr};
      beams[index] = {{"beam", beam}, {"snr", snr}, {"node", node}};
    }
    // A node's `rfi` counts for the whole event, since that node has looked under the threshold in its own
    // beams.
    if (veto.empty() && candidate.verdict == Verdict::rfi &&
        candidate.snr >= kVetoShare * primary.candidate.snr)
      veto = fmt::format("on node {}: {}", node, candidate.reason);
  }

  Candidate merged = primary.candidate;
  const Index beam =
      merged.best_beam() != kBeamMean ? merged.best_beam() : primary.from->logged.beams.front();
  if (merged.is_candidate() && settings_.coincidence) {
    const Coincidence coincidence(*field_, sightings, index_of(primary, beam));
    if (coincidence.vetoed) veto = coincidence.reason;
    if (!veto.empty()) merged.veto(Reason::other_beams, veto);
  }
  merged.reason += fmt::format("; merged from published lines only: in {} of {} beams, on {} node(s)",
                               beams.size(), sightings.size(), nodes.size());
  merged.beams.clear();
  Json listed = Json::array();
  for (auto& [index, entry] : beams) {
    merged.beams.push_back({entry.at("beam"), entry.at("snr")});
    listed.push_back(std::move(entry));
  }

  // The record starts from the node's own text, since that may have keys which this release does not know.
  Json record = Json::parse(primary.text);
  if (merged.beam != kBeamMean) record["beam"] = beam;
  if (!merged.track_id.empty()) record["track_id"] = merged.track_id = track_id;
  if (!merged.group.empty()) record["group"] = merged.group = group;
  record.update({{"verdict", merged.verdict_name()},
                 {"reason", merged.reason},
                 {"beams", listed},
                 {"node", primary.from->node},
                 {"members", sources}});
  return LoggedCandidate::of(std::move(merged), record);
}

}  // namespace beamsift::io
