#include "config/beams.hpp"

namespace beamsift::config {

void read_beams(const Node& node, BeamSettings& beams) {
  const auto read_positions = [&](const Node& list) {
    for (const Node& item : list.items()) {
      const std::vector<Node> angles = item.items();
      if (angles.size() != 2) item.refuse("expected two numbers, as [ra_deg, dec_deg]");
      beams.positions.push_back({angles[0].number({-360, 360}), angles[1].number({-90, 90})});
    }
    if (std::ssize(beams.positions) > kMaxBeams) list.refuse("there are at most 4096 beams");
  };
  node.keys({
      {"coincidence", [&](const Node& value) { beams.coincidence = value.boolean(); }},
      {"cancel", [&](const Node& value) { beams.cancel = value.boolean(); }},
      {"positions", read_positions},
      {"neighbour_deg",
       [&](const Node& value) {
         beams.neighbour_deg = value.is_auto() ? 0 : value.number({1e-9, 180});
       }},
      {"max_beams",
       [&](const Node& value) {
         beams.max_beams = value.is_auto() ? 0 : value.integer({1, kMaxBeams});
       }},
      {"incoherent", [&](const Node& value) { beams.incoherent = value.integer(kBeamBounds); }},
  });
}

}  // namespace beamsift::config
