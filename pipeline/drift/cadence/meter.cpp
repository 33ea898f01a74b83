#include "pipeline/drift/cadence/meter.hpp"

#include <numeric>

#include "pipeline/drift/engine.hpp"
#include "pipeline/drift/memory.hpp"

namespace beamsift {
namespace {

// A stretch has about this many samples in all beams, besides its margins.
constexpr Index kStretchSamples = Index{1} << 22;
// Bounds the row sums that wait on the host.
constexpr Index kPatchBatch = 1024;

}  // namespace

// The queue's memory is the engine's workspace, a store of one slot, and one beam's samples.
struct Meter::Device {
  Device(const DriftPlan& plan, const MemoryPlan& memory, Backend& backend,
         KernelMakers<DriftKernels> kernels)
      : work_bytes(Workspace(plan, memory.core_channels, nullptr).bytes),
        store_bytes(DriftStore(plan, memory, nullptr).arena.bytes()),
        staged(plan.tree.spectra * TileWidths(plan, memory.core_channels).loaded *
               sample_bytes(plan.header.sample_type)),
        queue(backend.make_queue(work_bytes + store_bytes + std::ssize(staged))),
        store(plan, memory, queue->memory() + work_bytes),
        calibrator(plan, store.calibrator, kernels.own(*queue)),
        canceller(plan.field, store.canceller, plan.clipping.sigmas, kernels.beams(*queue)),
        engine(plan, memory.core_channels, kernels.own(*queue)) {}

  Index work_bytes;
  Index store_bytes;
  std::vector<std::byte> staged;
  std::unique_ptr<DeviceQueue> queue;
  DriftStore store;
  DriftCalibrator calibrator;
  Canceller canceller;
  DriftEngine engine;
};

Meter::Meter(const Scan& scan, const DriftPlan& plan, Backend& backend, KernelMakers<DriftKernels> kernels,
             ThreadPool& pool)
    : scan_(scan),
      plan_(plan),
      pool_(pool),
      stretch_channels_(std::min(std::max(kStretchSamples / plan.tree.spectra / plan.beams, plan.reach),
                                 plan.band().size())),
      device_(std::make_unique<Device>(plan, MemoryPlan{.core_channels = stretch_channels_, .slots = 1},
                                       backend, kernels)) {}

Meter::~Meter() = default;

std::vector<std::vector<PatchFit>> Meter::measure(std::span<Source* const> beams, Range window,
                                                  std::span<const Patch> patches) {
  std::vector<Index> order(patches.size());
  std::iota(order.begin(), order.end(), 0);
  const auto channel = [&](Index patch) {
    return std::clamp<Index>(patches[patch].channel, 0, plan_.band().end - 1);
  };
  std::ranges::sort(order, {}, channel);
  // A shorter gap costs less to read through than the margins of two stretches would.
  const Index longest_gap = 2 * (plan_.layout.reach() + plan_.reach + plan_.margin);

  std::vector fits(beams.size(), std::vector<PatchFit>(patches.size()));
  for (auto first = order.begin(); first != order.end();) {
    const auto last = std::adjacent_find(first, order.end(), [&](Index patch, Index next) {
      return channel(next) - channel(patch) > longest_gap ||
             channel(next) - channel(*first) >= stretch_channels_;
    });
    const auto end = last == order.end() ? last : last + 1;
    const Tile tile = tile_around({channel(*first), channel(*(end - 1)) + 1});
    const Stack stack = device_->store.stack(0, tile);
    for (Index beam = 0; beam < plan_.beams; ++beam) load(beams[beam], window, tile, stack.floats(beam));
    if (CancelReport report; plan_.field.cancels()) {
      device_->canceller.train(stack, report);
      device_->canceller.apply({0, plan_.beams}, report);
    }
    for (Index beam = 0; beam < plan_.beams; ++beam) {
      if (beams[beam] == nullptr) continue;
      device_->engine.attach(tile, stack.floats(beam));
      blank_lines(window);
      for (auto next = first; next != end; next += std::min(kPatchBatch, end - next))
        fit(patches, {next, next + std::min(kPatchBatch, end - next)}, fits[beam]);
    }
    first = end;
  }
  return fits;
}

// A tile's margins, around any core.
Tile Meter::tile_around(Range channels) const {
  Tile tile(plan_, 1, channels.begin);
  const Tile last(plan_, 1, channels.end - 1);
  for (Range Tile::*part : {&Tile::core, &Tile::calibrated, &Tile::support, &Tile::loaded, &Tile::plane})
    tile.*part = (tile.*part).hull(last.*part);
  return tile;
}

void Meter::load(Source* beam, Range window, const Tile& tile, float* plane) {
  const Header& header = plan_.header;
  const Index pitch_bytes = tile.loaded.size() * sample_bytes(header.sample_type);
  const Range present = beam != nullptr ? window.within({0, beam->header().spectra}) : Range{};
  std::vector<Region> missing{{{present.size(), window.size()}, tile.loaded}};
  if (!present.empty()) {
    const Region wanted{present, header.reordered(tile.loaded)};
    for (const Gap& gap : beam->read(wanted, {device_->staged.data(), pitch_bytes}, pool_)) {
      missing.push_back({gap.region.spectra.shifted(-window.begin), header.reordered(gap.region.channels)});
      damage_ = gap.reason;
    }
  }
  std::byte* samples = device_->queue->memory() + device_->work_bytes + device_->store_bytes;
  device_->queue->upload(samples, device_->staged.data(), window.size() * pitch_bytes);
  std::vector<const std::byte*> rows(window.size());
  for (Index row = 0; row < window.size(); ++row) rows[row] = samples + row * pitch_bytes;
  device_->calibrator.calibrate(tile, rows, missing, plane);
}

void Meter::blank_lines(Range window) {
  const auto lines = scan_.windows.find(window.begin);
  if (lines == scan_.windows.end()) return;
  DriftEngine& engine = device_->engine;
  const auto origin = static_cast<double>(engine.first_channel());
  const double half_plane = 0.5 * engine.plane().width;
  const double channel_hz = scan_.header.channel_hz();
  std::vector<Blank> blanks;
  for (const ToneLine& line : lines_near(lines->second, scan_.hz_at(origin + half_plane),
                                         (half_plane + static_cast<double>(plan_.reach)) * channel_hz)) {
    // As in the search, and for a bright line also the wings, which get no lines of their own.
    const double half = blanked_half_width({.width = line.width_hz / channel_hz}) + 0.5 +
                        std::min(0.1 * std::sqrt(line.snr), 3.0);
    const double column = scan_.channel_at(line.middle_hz) - origin;
    const Range rows =
        (line.kind == ToneLine::Kind::impulse ? line.on.within(window) : window).shifted(-window.begin);
    blanks.push_back({static_cast<int>(std::ceil(column - half)),
                      static_cast<int>(std::floor(column + half)) + 1, static_cast<int>(rows.begin),
                      static_cast<int>(rows.end), static_cast<float>(scan_.rate_of(line.drift_hz_s))});
  }
  engine.blank(blanks);
}

void Meter::fit(std::span<const Patch> patches, std::span<const Index> chosen, std::vector<PatchFit>& fits) {
  DriftEngine& engine = device_->engine;
  std::vector<TrialGrid> grids;
  for (const Index patch : chosen) {
    grids.emplace_back(patches[patch].grid).anchor =
        static_cast<int>(patches[patch].channel - engine.first_channel());
  }
  std::vector<TrialSums> sums;
  const std::vector<Fit> best = engine.best_trials(grids, &sums);
  const std::size_t rows = plan_.tree.spectra;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const Trial trial = grids[i].at(best[i].trial);
    fits[chosen[i]] = {
        {static_cast<double>(patches[chosen[i]].channel) + trial.middle, trial.rate, trial.width},
        steady_snr(std::span(sums).subspan(i * rows, rows)),
        std::min(best[i].valid_fraction, 1.0F)};
  }
}

}  // namespace beamsift
