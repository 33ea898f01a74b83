#include "tests/support/frame.hpp"

#include <cstring>

#include "io/logs/records.hpp"
#include "pipeline/drift/calibration/calibrator.hpp"
#include "tests/support/catch.hpp"

std::ostream& beamsift::operator<<(std::ostream& out, const Candidate& line) {
  return out << '\n' << (line.kind != nullptr ? io::candidate_record(line).dump() : line.id);
}

namespace beamsift::test {

Frame::Frame(Source&& floats)
    : samples(floats.header().spectra * floats.header().channels), header_(floats.header()) {
  floats.read({{0, header_.spectra}, {0, header_.channels}},
              {reinterpret_cast<std::byte*>(samples.data()), header_.channels * 4}, pool());
}

std::vector<Gap> Frame::read(Region region, Rows out, ThreadPool& /*threads*/) {
  for (Index row = 0; row < region.spectra.size(); ++row) {
    std::memcpy(out[row], &at(region.spectra.begin + row, region.channels.begin), region.channels.size() * 4);
  }
  std::vector<Gap> gaps;
  for (const auto& [lost, reason] : unreadable) {
    const Region part{lost.spectra.within(region.spectra), lost.channels.within(region.channels)};
    if (!part.spectra.empty() && !part.channels.empty()) gaps.push_back({part, reason});
  }
  return gaps;
}

void Frame::mirror() {
  for (Index row = 0; row < header_.spectra; ++row) std::reverse(&at(row, 0), &at(row, 0) + header_.channels);
  header_.first_channel_mhz = header_.frequency_mhz(static_cast<double>(header_.channels - 1));
  header_.channel_step_mhz = -header_.channel_step_mhz;
}

Tone tone_at(const Header& header, double channel, double rate, double snr, double width) {
  return {header.frequency_mhz(channel), rate * header.channel_step_mhz * 1e6 / header.spectrum_s, snr,
          width * header.channel_hz()};
}

Found search(const std::vector<Source*>& beams, const SearchSetup& how) {
  const DriftPlan plan(beams.front()->header(), {std::ssize(beams), how.beams}, how.drift, how.masks);
  return run_graph(plan, beams, how.buffer, *how.on);
}

Found search(Frame frame, const SearchSetup& how) { return search({&frame}, how); }

Candidate candidate_of(const Found& found, const Header& header, const Tone& tone) {
  const auto on_track = [&](const Candidate& line) { return matches(header, tone, line); };
  CAPTURE(header.channel_at(tone.frequency_mhz), tone.drift_hz_s, tone.snr, found.candidates.size());
  REQUIRE(std::ranges::count_if(found.candidates, on_track) == 1);
  return *std::ranges::find_if(found.candidates, on_track);
}

Calibrated::Calibrated(const Frame& frame, const DriftSettings& settings, const std::vector<Mask>& masks)
    : plan(frame.header(), 1, settings, masks),
      bench(DriftWorkspace(plan, plan.band().size(), nullptr).bytes),
      store(std::ssize(frame.samples) * 16 + 16 * kMebibyte),
      engine(plan, plan.band().size(), drift_kind().kernels.own(*bench.queue)) {
  const Tile tile(plan, plan.band().size(), 0);
  DriftCalibrator calibrator(plan, {plan, plan.band().size(), store.arena},
                             drift_kind().kernels.own(*store.queue));
  const auto* samples = reinterpret_cast<const std::byte*>(store.put(frame.samples));
  std::vector<const std::byte*> rows(plan.tree.spectra);
  for (Index row = 0; row < plan.tree.spectra; ++row) rows[row] = samples + row * plan.band().size() * 4;
  auto* plane = store.room<float>(tile.plane.size() * plan.tree.spectra);
  valid = calibrator.calibrate(tile, rows, {}, plane).samples;
  engine.attach(tile, plane);
}

std::vector<std::vector<double>> Calibrated::samples() {
  const Plane plane = engine.plane();
  const std::vector<float> all = bench.queue->read(plane.data, plane.samples());
  std::vector<std::vector<double>> rows(plane.rows);
  for (Index row = 0; row < plane.rows; ++row) {
    rows[row].assign(&all[row * plane.width], &all[row * plane.width] + plan.band().size());
  }
  return rows;
}

}  // namespace beamsift::test
