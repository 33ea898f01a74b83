#include <numeric>

#include "tests/support/backend.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {

TEST_CASE("block reordering gathers blocks of any size, and fills the missing", "[backend][kernel]") {
  Random random(1);
  for (const Index block_bytes : {1, 3, 4, 20, 64, 8192}) {
    for (const bool shared_index : {false, true}) {
      CAPTURE(block_bytes, shared_index);
      const Index grids = random.integer(1, 5);
      const Index sources = random.integer(1, 40);
      const Index blocks = random.integer(1, 50);
      std::vector<std::uint8_t> source(grids * sources * block_bytes);
      for (auto& byte : source) byte = static_cast<std::uint8_t>(random.integer(0, 255));
      std::vector<Index> index(grids * blocks);
      for (Index& entry : index) entry = random.integer(-3, sources - 1);

      std::vector<std::uint8_t> expected;
      for (Index i = 0; i < grids * blocks * block_bytes; ++i) {
        const Index block = i / block_bytes;
        const Index from = index[shared_index ? block % blocks : block];
        expected.push_back(
            from < 0 ? 0xee : source[(block / blocks * sources + from) * block_bytes + i % block_bytes]);
      }
      Bench bench;
      auto* target = bench.room<std::uint8_t>(std::ssize(expected));
      bench.queue->reorder({bench.put(source), target, bench.put(index), block_bytes, blocks, grids,
                            sources * block_bytes, shared_index ? 0 : blocks, 0xee});
      CHECK(bench.queue->read(target, std::ssize(expected)) == expected);
    }
  }
}

TEST_CASE("compaction keeps the survivors in order, and the strongest on overflow", "[backend][kernel]") {
  Random random(2);
  for (int round = 0; round < 12; ++round) {
    const Index count = round == 0 ? 1 : random.integer(2, 20000);
    const double density = std::array{0.0, 0.01, 0.5, 1.0}[round % 4];
    const Index levels = round % 3 == 0 ? 4 : Index{1} << 61;  // few levels make ties
    const Index capacity = round < 6 ? random.integer(1, 30) : count;
    CAPTURE(count, density, levels, capacity);
    std::vector<std::uint64_t> keys(count);
    std::vector<Index> expected;
    for (Index i = 0; i < count; ++i) {
      if (!random.chance(density)) continue;
      keys[i] = static_cast<std::uint64_t>(random.integer(1, levels)) * 7;
      expected.push_back(i);
    }
    const Index total = std::ssize(expected);
    std::ranges::stable_sort(expected, std::greater{}, [&](Index i) { return keys[i]; });
    expected.resize(std::min(total, capacity));
    std::ranges::sort(expected);

    Bench bench;
    auto* survivors = bench.room<Survivor>(capacity);
    REQUIRE(bench.queue->compact(
                {bench.put(keys), count, bench.room<Index>(count + 1), survivors, capacity}) == total);
    std::vector<Index> kept;
    for (const Survivor& survivor : bench.queue->read(survivors, std::ssize(expected))) {
      kept.push_back(survivor.key == keys.at(survivor.index) ? survivor.index : -1);
    }
    CHECK(kept == expected);
  }
}

TEST_CASE("expansion visits what two nested loops visit, with counts of zero anywhere", "[backend][kernel]") {
  Random random(3);
  for (const Index items : {1, 2, 7, 1000, 5000}) {
    std::vector<Index> counts(items);
    std::vector<std::pair<Index, Index>> expected;
    for (Index item = 0; item < items; ++item) {
      counts[item] =
          items > 2 && (item == 0 || item == items - 1 || random.chance(0.4)) ? 0 : random.integer(1, 30);
      for (Index step = 0; step < counts[item]; ++step) expected.emplace_back(item, step);
    }
    Bench bench;
    Index* scanned = bench.put(counts);
    bench.queue->exclusive_scan(scanned, items);
    const std::vector<Index> offsets = bench.queue->read(scanned, items);
    std::vector<std::pair<Index, Index>> visited;
    for (Index flat = 0; flat < std::ssize(expected); ++flat) {
      const LoopStep at = locate(offsets.data(), items, flat);
      visited.emplace_back(at.item, at.step);
    }
    CHECK(visited == expected);
  }
}

TEST_CASE("batched LU solves systems that need pivoting, and flags singular ones", "[backend][kernel]") {
  Random random(4);
  for (const int order : {1, 2, 3, 4, 5, 13, 32}) {
    CAPTURE(order);
    constexpr Index kCount = 67;
    std::vector<double> matrices(kCount * order * order);
    std::vector<double> vectors(kCount * order);
    std::vector<double> answers(kCount * order);
    std::vector<int> singular(kCount);
    for (Index system = 0; system < kCount; ++system) {
      double* a = &matrices[system * order * order];
      const double scale = std::pow(10.0, random.real(-20, 20));
      // A dominant diagonal, moved one column so that the true one is zero.
      for (int i = 0; i < order * order; ++i) a[i] = i / order == i % order ? 0 : scale * random.real(-1, 1);
      for (int i = 0; i < order; ++i) a[i * order + (i + 1) % order] = scale * (order + 1);
      for (int i = 0; i < order; ++i) answers[system * order + i] = random.normal();
      for (Index i = 0; i < order; ++i) {
        vectors[system * order + i] =
            std::inner_product(a + i * order, a + (i + 1) * order, &answers[system * order], 0.0);
      }
      if (system % 10 == 3) std::fill_n(a, order * order, 0);
      if (system % 10 == 5) a[order - 1] = NAN;
      if (system % 10 == 7 && order > 1) std::copy_n(a, order, a + order);
      singular[system] = system % 10 == 3 || system % 10 == 5 || (system % 10 == 7 && order > 1) ? 1 : 0;
      if (singular[system] == 1) std::fill_n(&answers[system * order], order, 0);
    }
    Bench bench;
    double* solutions = bench.put(vectors);
    int* flags = bench.room<int>(kCount);
    bench.queue->solve({bench.put(matrices), solutions, flags, order, kCount});
    CHECK(bench.queue->read(flags, kCount) == singular);
    const std::vector<double> solved = bench.queue->read(solutions, kCount * order);
    for (std::size_t i = 0; i < solved.size(); ++i) REQUIRE_THAT(solved[i], near(answers[i], 1e-12));
  }
}

TEST_CASE("arrays larger than a queue's staging area pass both ways whole", "[backend]") {
  std::vector<int> values(3'000'001);
  std::iota(values.begin(), values.end(), 5);
  Bench bench;
  CHECK((bench.queue->read(bench.put(values), std::ssize(values)) == values));
}

}  // namespace beamsift::test
