#include "pipeline/buffer/moves.hpp"

#include "tests/support/catch.hpp"

namespace beamsift::test {
namespace {

constexpr Index kBeams = 6;

// A ring whose pages are all filled. Page 6 * stripe + beam is on the device if `resident` lists it.
std::vector<PageState> ring(Index stripes, const std::vector<Index>& resident = {}) {
  std::vector<PageState> pages;
  for (Index i = 0; i < stripes * kBeams; ++i) {
    pages.push_back({.stripe = i / kBeams,
                     .beam = i % kBeams,
                     .filled = true,
                     .resident = std::ranges::count(resident, i) > 0});
  }
  return pages;
}

Move load(Index page) { return {Move::Kind::load, page}; }
Move evict(Index page) { return {Move::Kind::evict, page}; }
using Moves = std::vector<Move>;

}  // namespace

TEST_CASE("a read hint loads its beams across time, and then their neighbours") {
  const Hints hints{.reading_beams = {1, 2}, .reading_stripes = {0, 2}};
  CHECK(plan_moves(ring(3), hints, kBeams, 10) ==
        Moves{load(1), load(7), load(2), load(8), load(3), load(9)});
  CHECK(plan_moves(ring(3), hints, kBeams, 3) == Moves{load(1), load(7), load(2)});
}

TEST_CASE("the last beam's neighbours are the first beams of the next stripe") {
  CHECK(plan_moves(ring(2), {.reading_beams = {5, 6}, .reading_stripes = {0, 1}}, kBeams, 4) ==
        Moves{load(5), load(6), load(7)});
}

TEST_CASE("a hint for all beams loads the whole of the next stripe too, if there is room") {
  const Hints hints{.reading_beams = {0, kBeams}, .reading_stripes = {0, 1}};
  const std::vector<PageState> pages = ring(3, {0, 1, 2, 3, 4, 5});
  CHECK(plan_moves(pages, hints, kBeams, 15) ==
        Moves{load(6), load(7), load(8), load(9), load(10), load(11)});
  CHECK(plan_moves(pages, hints, kBeams, 6).empty());
}

TEST_CASE("a write hint loads what is written, but only while everything fits") {
  std::vector<PageState> pages = ring(2, {0, 1, 2, 3, 4, 5});
  for (Index page = 8; page < 12; ++page) pages[page].filled = false;
  const Hints hints{.writing_stripes = {1, 2}, .reading_beams = {0, 1}, .reading_stripes = {0, 1}};
  CHECK(plan_moves(pages, hints, kBeams, 8) == Moves{load(6), load(7)});
  CHECK(plan_moves(pages, hints, kBeams, 7).empty());
}

TEST_CASE("a writer far ahead of the readers loads only what they will soon need") {
  const Hints hints{.writing_stripes = {3, 4}, .reading_beams = {0, 1}, .reading_stripes = {0, 1}};
  CHECK(plan_moves(ring(4), hints, kBeams, 24) == Moves{load(0), load(1), load(2), load(12)});
}

TEST_CASE("pages leave only for room, the most distant first, and never while leased") {
  const Hints hints{.reading_beams = {2, 3}, .reading_stripes = {0, 1}};
  std::vector<PageState> pages = ring(2, {0, 1, 7, 11});
  CHECK(plan_moves(pages, hints, kBeams, 7) == Moves{load(2), load(3), load(4)});
  pages[1].leased = true;
  CHECK(plan_moves(pages, hints, kBeams, 5) == Moves{load(2), evict(0), load(3), evict(11), load(4)});
}

}  // namespace beamsift::test
