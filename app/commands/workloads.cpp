#include "app/commands/workloads.hpp"

#include <fmt/format.h>

#include <array>
#include <random>
#include <set>

#include "library/kinds.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/thread_pool.hpp"
#include "pipeline/drift/kind.hpp"
#include "pipeline/pulse/kind.hpp"

namespace beamsift::app {
namespace {

struct DriftShape {
  std::string_view name;
  Index beams;
  Index coarse_channels;
  Index spectra;
  Index coarse_size;
  double channel_hz;
  double spectrum_s;
  double max_rate_hz_s;
};

// Each is 4 GiB of samples.
constexpr std::array kDriftShapes{
    DriftShape{"drift-gbt", 1, 64, 16, 1 << 20, 2.794, 18.25, 4},
    DriftShape{"drift-meerkat", 64, 2, 64, 1 << 17, 1.594, 5.017, 10},
    DriftShape{"drift-long", 1, 8, 512, 1 << 18, 2, 0.5, 4},
};

struct PulseShape {
  std::string_view name;
  Index beams;
  Header (*header)(double duration_s);
  double dm_max;
  double max_width_s;
};

// Each is about 24 GiB of samples.
constexpr std::array kPulseShapes{
    PulseShape{"pulse-meerkat", 64, meerkat_pulse_header, 5000, 0.157},
    PulseShape{"pulse-parkes", 13, parkes_pulse_header, 2000, 0.1311},
};
constexpr double kSecondsPerPulse = 10;

// The ring holds the whole input, so each part lands in the same place on every run. It is drawn the
// first time; later runs start, as a benchmark should, from samples that are already in host memory.
template <class Simulated>
class DrawnOnce final : public Simulated {
 public:
  using Simulated::Simulated;

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    return drawn_.insert(out.data).second ? Simulated::read(region, out, pool) : std::vector<Gap>{};
  }

 private:
  std::set<const std::byte*> drawn_;
};

template <class Simulated, class AnyScene>
Workload assemble(std::shared_ptr<const Search> search, const std::vector<AnyScene>& scenes,
                  const std::vector<AnyScene>& scored, bool live, ThreadPool& pool) {
  std::vector<std::unique_ptr<Source>> beams(scenes.size());
  pool.for_each(std::ssize(scenes), 1, [&](Index beam) {
    beams[beam] = live ? std::make_unique<Simulated>(scenes[beam])
                       : std::make_unique<DrawnOnce<Simulated>>(scenes[beam]);
  });
  return {std::move(search), std::move(beams),
          [scored](std::span<const Candidate> lines) { return score(scored, lines); },
          scenes.front().header.coarse_size};
}

Workload drift_workload(const DriftShape& shape, const BenchOptions& options, const BeamSettings& settings,
                        ThreadPool& pool) {
  const Index coarse_channels = options.coarse_channels > 0 ? options.coarse_channels : shape.coarse_channels;
  Header header = simulated_header(shape.spectra, coarse_channels * shape.coarse_size, shape.channel_hz,
                                   shape.spectrum_s);
  header.coarse_size = shape.coarse_size;
  std::vector<Scene> scenes;
  for (Index beam = 0; beam < (options.beams > 0 ? options.beams : shape.beams); ++beam) {
    Scene& scene = scenes.emplace_back(Scene{
        .header = header, .seed = static_cast<std::uint64_t>(beam + 1), .rolloff = 0.1, .dc_spike = true});
    for (Index coarse = 0; coarse < coarse_channels; ++coarse) {
      const std::vector<Tone> tones =
          random_tones(header, Range{coarse, coarse + 1}.scaled(shape.coarse_size), options.tones,
                       shape.max_rate_hz_s, options.tone_snr, (beam << 32) + coarse);
      scene.tones.insert(scene.tones.end(), tones.begin(), tones.end());
    }
  }
  return assemble<SceneSource>(
      drift_kind().search(
          {header, {std::ssize(scenes), settings}, {.max_rate_hz_s = shape.max_rate_hz_s}, {}}),
      scenes, scenes, options.live, pool);
}

Workload pulse_workload(const PulseShape& shape, const BenchOptions& options, const BeamSettings& settings,
                        Index beams, ThreadPool& pool) {
  const Header header = shape.header(options.seconds);
  const PulsePopulation population{
      .count = std::max<Index>(1, std::llround(options.seconds / kSecondsPerPulse)),
      .snr = options.pulse_snr,
      .dm_max = 0.9 * shape.dm_max};
  std::vector<PulseScene> scenes;
  for (Index beam = 0; beam < beams; ++beam) {
    const auto seed = static_cast<std::uint64_t>(beam + 1);
    PulseScene& scene =
        scenes.emplace_back(PulseScene{header, seed, random_pulses(header, population, seed)});
    std::mt19937_64 random(seed);
    const double band_mhz = std::abs(header.channel_step_mhz) * static_cast<double>(header.channels);
    const double top_mhz = header.frequency_mhz(-0.5);
    for (DispersedPulse& pulse : scene.pulses) {
      pulse.high_mhz =
          top_mhz - band_mhz * (1 - options.pulse_band) * std::uniform_real_distribution<double>()(random);
      pulse.low_mhz = pulse.high_mhz - band_mhz * options.pulse_band;
    }
  }
  std::vector<PulseScene> crowded = scenes;
  const std::vector<DispersedPulse> impulses =
      random_impulses(header, std::llround(options.impulses * options.seconds / 60), 0);
  for (PulseScene& scene : crowded) std::ranges::copy(impulses, std::back_inserter(scene.pulses));
  return assemble<PulseSource>(
      pulse_kind().search(
          {header, {beams, settings}, {.dm_max = shape.dm_max, .max_width_s = shape.max_width_s}, {}}),
      crowded, scenes, options.live, pool);
}

}  // namespace

std::vector<std::string> choose_workloads(const std::vector<std::string>& names) {
  std::vector<std::string> known;
  known.reserve(kDriftShapes.size() + kPulseShapes.size());
  for (const DriftShape& shape : kDriftShapes) known.emplace_back(shape.name);
  for (const PulseShape& shape : kPulseShapes) known.emplace_back(shape.name);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0)
      throw UsageError(fmt::format("unknown workload '{}'; there are: {}", name, fmt::join(known, " ")));
  }
  return names.empty() ? known : names;
}

Workload make_workload(const std::string& name, const BenchOptions& options, const BeamSettings& settings,
                       bool has_device, ThreadPool& pool) {
  const auto* drift = std::ranges::find(kDriftShapes, name, &DriftShape::name);
  if (drift != kDriftShapes.end()) return drift_workload(*drift, options, settings, pool);
  const PulseShape& shape = *std::ranges::find(kPulseShapes, name, &PulseShape::name);
  return pulse_workload(shape, options, settings,
                        options.beams > 0 ? options.beams : (has_device ? shape.beams : 1), pool);
}

}  // namespace beamsift::app
