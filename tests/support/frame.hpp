#pragma once

#include <ostream>
#include <vector>

#include "library/recovery.hpp"
#include "pipeline/drift/engine.hpp"
#include "pipeline/drift/memory.hpp"
#include "pipeline/graph/search_graph.hpp"
#include "pipeline/pulse/memory.hpp"
#include "tests/support/backend.hpp"

namespace beamsift {

// For the messages of failed tests.
std::ostream& operator<<(std::ostream& out, const Candidate& line);

}  // namespace beamsift

namespace beamsift::test {

// Samples held in memory, which a test can alter before searching them.
class Frame : public Source {
 public:
  explicit Frame(Source&& floats);
  explicit Frame(const Scene& scene) : Frame(SceneSource(scene)) {}

  const Header& header() const override { return header_; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& threads) override;

  float& at(Index spectrum, Index channel) { return samples[spectrum * header_.channels + channel]; }
  // The same sky with the channels in the other order.
  void mirror();

  std::vector<float> samples;
  std::vector<Gap> unreadable;

 private:
  Header header_;
};

// A tone placed by its channel in the first spectrum and its channels per spectrum, in the input's order.
Tone tone_at(const Header& header, double channel, double rate, double snr, double width = 0);

struct SearchSetup {
  DriftSettings drift{};
  std::vector<Mask> masks{};
  BeamSettings beams{};
  BufferSettings buffer{};
  Backend* on = &backend();
};

struct Found {
  std::vector<Candidate> candidates;
  Outcome outcome;
};

inline bool suits_drift_search(const Header& header) {
  return &choose_search_kind(header, {}) == &drift_kind();
}

template <class Own>
SearchSettings settings_with(const Own& own) {
  SearchSettings settings;
  settings.of<Own>() = own;
  return settings;
}

inline std::shared_ptr<const Search> search_for(const DriftPlan& plan) { return drift_kind().search(plan); }
inline std::shared_ptr<const Search> search_for(const PulsePlan& plan) { return pulse_kind().search(plan); }
inline std::shared_ptr<const Search> search_for(std::shared_ptr<const Search> search) { return search; }

// Through the whole production graph.
template <class AnyPlan>
Found run_graph(const AnyPlan& plan, const std::vector<Source*>& beams, const BufferSettings& buffer,
                Backend& on, const std::stop_token& stop = {}) {
  Found found;
  const auto write = [&](const std::vector<Candidate>& lines) {
    found.candidates.insert(found.candidates.end(), lines.begin(), lines.end());
  };
  const std::shared_ptr<const Search> search = search_for(plan);
  found.outcome = SearchGraph(search, search->plan_memory(on.limits(), buffer, {}), on, pool())
                      .run(supply_from(beams), {.write = write, .stop = stop});
  return found;
}

Found search(const std::vector<Source*>& beams, const SearchSetup& how = {});
Found search(Frame frame, const SearchSetup& how = {});
inline Found search(const Scene& scene, const SearchSetup& how = {}) { return search(Frame(scene), how); }

// The one line on the tone's track; fails the test unless there is exactly one.
Candidate candidate_of(const Found& found, const Header& header, const Tone& tone);

// A frame of one window, calibrated as one tile.
struct Calibrated {
  explicit Calibrated(const Frame& frame, const DriftSettings& settings = {},
                      const std::vector<Mask>& masks = {});

  // [spectrum][channel], by rising frequency.
  std::vector<std::vector<double>> samples();

  DriftPlan plan;
  Bench bench;
  Bench store;
  DriftEngine engine;
  Index valid = 0;
};

}  // namespace beamsift::test
