// The kernels of the drift search's first pass, against sums that are written out from their definitions.

#include "pipeline/drift/first_pass/levels.hpp"

#include <bit>

#include "pipeline/drift/kernels.hpp"
#include "tests/support/simd.hpp"

namespace beamsift::test {
namespace {

// The column of a Taylor track in one row, from the tree's definition.
Index path(Index size, Index drift, Index row) {
  if (size == 1) return 0;
  const Index half = floor_div(drift, 2);
  return row < size / 2 ? path(size / 2, half, row) : drift - half + path(size / 2, half, row - size / 2);
}

// Each cell's best S/N, by summing every track alone.
std::vector<double> reference_cells(const std::vector<float>& level, int columns, const TreeStage& stage,
                                    Range drifts) {
  const auto [spectra, size] = stage.shape;
  std::vector<double> best(stage.cell_count);
  for (Index drift = drifts.begin; drift < drifts.end; ++drift) {
    std::vector<double> sums(columns + 1);
    for (Index row = 0; row < spectra; ++row) {
      const Index shift = path(size, drift, row);
      const Range inside = Range{0, columns}.within(Range{0, columns}.shifted(-shift));
      for (Index x = inside.begin; x < inside.end; ++x) sums[x] += level[row * columns + x + shift];
    }
    for (int width = stage.level == 0 ? 1 : 2; width <= 2; ++width) {
      const double stride = 1 << stage.level;
      const double to_middle =
          stride * (width + static_cast<double>(path(size, drift, size - 1)) * (spectra - 1) / (size - 1)) /
          2;
      for (int x = 0; x < columns; ++x) {
        const double snr = (sums[x] + (width == 2 ? sums[x + 1] : 0)) / std::sqrt(spectra * width * stride);
        const auto cell = static_cast<Index>(std::floor((x * stride + to_middle) / kCellChannels));
        if (snr >= stage.seed_snr && cell >= 0 && cell < stage.cell_count)
          best[cell] = std::max(best[cell], snr);
      }
    }
  }
  return best;
}

void check_tree(int spectra, Random& random) {
  TreeStage common{};
  common.shape = {spectra, std::max(2, static_cast<int>(std::bit_ceil<unsigned>(spectra)))};
  common.level = static_cast<int>(random.integer(0, 2));
  common.seed_snr = 2.5F;
  const auto max_rate = static_cast<float>(spectra > 200 ? 0.05 : random.real(0.1, 3) * (1 << common.level));
  const Range drifts = level_drifts(common.shape, common.level, max_rate);
  // As in a gathered plane, the columns that tracks could enter or leave by hold nothing.
  const auto margin = static_cast<int>(drifts.end + 2);
  const int columns = 2 * margin + static_cast<int>(random.integer(1, 700));
  CAPTURE(spectra, common.level, max_rate, columns);
  std::vector<float> level(Index{spectra} * columns);
  for (std::size_t i = 0; i < level.size(); ++i) {
    if (Range{margin, columns - margin}.contains(static_cast<Index>(i) % columns)) {
      level[i] = static_cast<float>(random.normal() * std::sqrt(1 << common.level));
    }
  }
  common.cell_count = ceil_div(Index{columns} << common.level, kCellChannels);
  const std::vector<double> expected = reference_cells(level, columns, common, drifts);

  // Every zone, then a few with the cells that guard them, and then only some parts of those.
  constexpr int kZoneBits = 8;
  std::vector<Zone> zones(ceil_div(common.cell_count * kCellChannels, 1 << kZoneBits), {.searched = true});
  common.guard = kCellChannels * static_cast<int>(random.integer(0, 3));
  const auto check = [&] {
    Bench bench;
    common.zones = {bench.put(zones), static_cast<int>(zones.size()), kZoneBits};
    common.cells = bench.room<std::uint64_t>(common.cell_count);
    const Index floats = Index{common.shape.size} * columns * 2;
    const TreeScratch scratch{{bench.room<float>(floats), bench.room<float>(floats)}, floats};
    bench.queue->clear(common.cells, common.cell_count);
    for (const TreeStage& stage : plan_stages(common, {bench.put(level), spectra, columns}, drifts, scratch))
      drift_kind().kernels.own(*bench.queue)->sum_tree(stage);
    const std::vector<std::uint64_t> cells = bench.queue->read(common.cells, common.cell_count);
    for (Index zone = 0; zone < std::ssize(zones); ++zone) {
      const Range wanted = Range{zone, zone + 1}.scaled(1 << kZoneBits).widened(common.guard);
      const Range own = wanted.blocks(kCellChannels).within({0, common.cell_count});
      for (Index i = own.begin; zones[zone].searched && i < own.end; ++i) {
        const bool left_out = (zones[i / 32].wanted >> i % 32 & 1) == 0;
        REQUIRE_THAT(cells[i] == 0 ? 0 : CellTrack::snr_of(cells[i]), near(left_out ? 0 : expected[i], 1e-4));
      }
    }
  };
  for_each_instruction_set(check);
  for (Zone& zone : zones) zone.searched = random.chance(0.3);
  check();
  for (Zone& zone : zones) {
    zone.searched = random.chance(0.8);
    zone.wanted = random.chance(0.5) ? 0 : 3U << random.integer(0, 30);
  }
  check();
}

}  // namespace

TEST_CASE("the staged tree finds each cell's best track, at every depth", "[backend][kernel]") {
  Random random(5);
  for (const int spectra : {1, 2, 3, 5, 8, 16, 17, 32, 33, 57, 100, 300, 1024, 1100})
    check_tree(spectra, random);
}

TEST_CASE("zones are gathered, cleaned and halved", "[backend][kernel]") {
  constexpr int kRows = 3;
  constexpr int kZone = 1 << kLeastZoneBits;
  const std::vector<Zone> zones{{3}, {-1}, {0}, {1}};
  std::vector<float> samples(std::size_t{kRows} * 5 * kZone);
  for (std::size_t i = 0; i < samples.size(); ++i)
    samples[i] = i % 7 == 0 ? NAN : static_cast<float>(i % 997);
  std::vector<float> gathered;
  for (int row = 0; row < kRows; ++row) {
    for (const Zone& zone : zones) {
      for (int i = 0; i < kZone; ++i) {
        const float sample = zone.source < 0 ? NAN : samples[(row * 5 + zone.source) * kZone + i];
        gathered.push_back(std::isnan(sample) ? 0 : sample);
      }
    }
  }

  const int count = GENERATE(1, 2, 3, 8, 10);
  for_each_instruction_set([&] {
    Bench bench;
    const DriftLevels levels{{bench.put(samples), kRows, 5 * kZone},
                             {bench.put(zones), 4, kLeastZoneBits},
                             count,
                             bench.room<float>(2 * std::ssize(gathered))};
    drift_kind().kernels.own(*bench.queue)->gather(levels);
    for (int level = 0; level < count; ++level) {
      std::vector<float> expected(gathered.size() >> level);
      for (std::size_t i = 0; i < gathered.size(); ++i) expected[i >> level] += gathered[i];
      CHECK(bench.queue->read(levels[level].data, levels[level].samples()) == expected);
    }
  });
}

TEST_CASE("only cells that are the best within their own width are kept", "[backend][kernel]") {
  std::vector<std::uint64_t> cells(56);
  const auto narrow = [](float snr) { return CellTrack{0, 1, -3, 2}.key(snr); };
  cells[0] = narrow(7);
  cells[1] = cells[2] = narrow(9);
  cells[4] = narrow(8);
  cells[20] = narrow(12);
  cells[25] = CellTrack{4, 2, 5, 0}.key(11);  // 32 channels wide
  cells[39] = narrow(6);
  cells[50] = narrow(20);  // not searched
  Bench bench;
  auto* maxima = bench.room<std::uint64_t>(56);
  std::vector<Zone> zones(7, {.searched = true});
  zones[6].searched = false;
  const Zones placed{bench.put(zones), 7, 6};
  drift_kind().kernels.own(*bench.queue)->keep_maxima(bench.put(cells), maxima, placed);
  cells[0] = cells[2] = cells[25] = cells[50] = 0;
  CHECK(bench.queue->read(maxima, 56) == cells);

  // A cell is four parts of these zones, and marks the first.
  std::vector<ZoneParts> seeded;
  for (const Zone& zone : bench.queue->read(placed.zones, 7)) seeded.push_back(zone.seeded);
  CHECK(seeded == std::vector<ZoneParts>{0x10111, 0, 0x10000, 0x10, 0x10000000, 0, 0});
}

TEST_CASE("a level's drifts reach the limit on both sides, and no further than a step") {
  for (const int size : {2, 16, 64}) {
    for (const float rate : {0.01F, 0.99F, 1.0F, 1.01F, 2.0F, 2.6F, 3.0F}) {
      const TreeShape shape{size, size};
      const Range drifts = level_drifts(shape, 0, rate);
      const auto crossed = static_cast<Index>(std::ceil(double{rate} * (size - 1)));
      CHECK(shape.crossed(static_cast<int>(drifts.end - 1)) == crossed);
      CHECK(shape.crossed(static_cast<int>(drifts.begin)) == -crossed);
    }
  }
}

}  // namespace beamsift::test
