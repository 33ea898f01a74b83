#include "tests/support/pulses.hpp"

#include "pipeline/samples/noise.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {

Header pulse_header(double duration_s, Index channels) {
  Header header =
      simulated_header(std::llround(duration_s * 1e3), channels, 856e6 / static_cast<double>(channels), 1e-3);
  header.first_channel_mhz = 1712 + header.channel_step_mhz / 2;
  return header;
}

void raise(Frame& frame, Region region, double sigmas) {
  const auto step = static_cast<float>(sigmas * std::sqrt(2 / degrees_of_freedom(frame.header())));
  for (Index spectrum = region.spectra.begin; spectrum < region.spectra.end; ++spectrum) {
    for (Index channel = region.channels.begin; channel < region.channels.end; ++channel)
      frame.at(spectrum, channel) += step;
  }
}

Found search_pulses(const std::vector<Source*>& beams, const PulseSearch& how) {
  PulsePlan plan(beams.front()->header(), {std::ssize(beams), how.beams}, how.pulse, how.masks);
  plan.scratch_bytes = how.scratch_bytes.value_or(plan.scratch_bytes);
  return run_graph(plan, beams, how.buffer, *how.on);
}

Found search_pulses(const PulseScene& scene, const PulseSearch& how) {
  PulseSource source(scene);
  return search_pulses({&source}, how);
}

Candidate candidate_of(const Found& found, const Header& header, const DispersedPulse& pulse) {
  const auto on_track = [&](const Candidate& candidate) { return matches(header, pulse, candidate); };
  CAPTURE(pulse.time_s, pulse.dm, pulse.snr, pulse.width_s, found.candidates);
  REQUIRE(std::ranges::count_if(found.candidates, on_track) == 1);
  return *std::ranges::find_if(found.candidates, on_track);
}

WholeCleaner::WholeCleaner(const PulsePlan& plan, const PulseCleaner::Workspace& work, DeviceQueue& queue)
    : cleaner(plan, work, pulse_kind().kernels.own(queue),
              [&] {
                std::vector<std::unique_ptr<PulseKernels>> seekers;
                seekers.push_back(pulse_kind().kernels.own(queue));
                return seekers;
              }()),
      remover(plan, work, pulse_kind().kernels.own(queue), {crew, 0}) {}

FedEngine::FedEngine(const Frame& frame, const PulseSettings& settings, Leeway leeway)
    : plan(frame.header(), 1, settings, {}),
      bench(PulseWorkspace(plan, 1, leeway, nullptr).bytes),
      engine(plan, 1, leeway, pulse_kind().kernels.own(*bench.queue), pulse_kind().kernels.own(*bench.queue),
             {crew, 0}),
      store_(std::ssize(frame.samples) * 4 + 64 * kMebibyte),
      cleaner_(plan, {plan, store_.arena}, *store_.queue),
      chunk_{store_.room<std::int16_t>(CleanChunk::shape(plan).beam_samples)},
      spectra_{reinterpret_cast<const std::byte*>(store_.put(frame.samples)), plan.header.channels * 4,
               plan.header.spectra} {}

std::vector<Survivor> FedEngine::step() {
  const Range next = Range{0, plan.chunk}.shifted(engine.searched()).within({0, plan.header.spectra});
  if (!next.empty()) {
    Findings ignored;
    cleaner_.clean(std::vector{ChunkInput{0, next.begin, spectra_.part(next)}}, chunk_, ignored);
    engine.append(chunk_, 0);
  }
  SearchedChunk searched = engine.search();
  engine.reveal(searched);
  return std::move(searched.cells);
}

std::vector<SeriesSample> FedEngine::series(int level, Range channels, Range times, double delay) {
  return engine.sum_series(std::vector{SeriesRequest{
      times.begin, static_cast<std::uint64_t>(std::ldexp(delay, kDelayBits)), 0, level,
      static_cast<int>(channels.begin), static_cast<int>(channels.end), static_cast<int>(times.size())}});
}

}  // namespace beamsift::test
