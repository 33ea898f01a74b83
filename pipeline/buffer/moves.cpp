#include "pipeline/buffer/moves.hpp"

#include <limits>
#include <utility>

namespace beamsift {
namespace {

// The distance of a page that the readers have already gone past.
constexpr Index kPassed = std::numeric_limits<Index>::max();

// How many reads from now the page is needed: 0 if it is part of the hinted read, and -1 if it is leased.
Index reads_until(const PageState& page, const Hints& hints, Index beams) {
  if (page.leased) return -1;
  if (page.stripe < hints.reading_stripes.begin) return kPassed;
  const Index stripes_ahead = std::max<Index>(0, page.stripe - (hints.reading_stripes.end - 1));
  if (stripes_ahead == 0 && page.beam < hints.reading_beams.begin) return kPassed;
  return std::max<Index>(0, stripes_ahead * beams + page.beam - (hints.reading_beams.end - 1));
}

}  // namespace

std::vector<Move> plan_moves(std::span<const PageState> pages, const Hints& hints, Index beams,
                             Index capacity) {
  const bool all_fit = std::ranges::count(pages, true, &PageState::filled) <= capacity;
  const Index ahead = std::max(kNeighbourReads, hints.reading_beams.size());
  std::vector<std::pair<Index, Index>> wanted;  // pairs of (reads until needed, page), as in `resident`
  std::vector<std::pair<Index, Index>> resident;
  for (Index i = 0; i < std::ssize(pages); ++i) {
    const PageState& page = pages[i];
    if (!page.filled) continue;
    const Index distance = reads_until(page, hints, beams);
    const bool near_writer =
        distance <= kWriteAheadReads && hints.writing_stripes.widened(1).contains(page.stripe);
    if (page.resident) {
      resident.emplace_back(distance, i);
    } else if (distance <= ahead || (all_fit && near_writer)) {
      wanted.emplace_back(distance, i);
    }
  }
  if (wanted.empty()) return {};
  std::ranges::sort(wanted);
  std::ranges::sort(resident);

  std::vector<Move> moves;
  Index room = capacity - std::ssize(resident);
  for (const auto& [distance, page] : wanted) {
    if (room > 0) {
      --room;
    } else {
      if (resident.empty() || resident.back().first <= distance) break;
      moves.push_back({Move::Kind::evict, resident.back().second});
      resident.pop_back();
    }
    moves.push_back({Move::Kind::load, page});
  }
  return moves;
}

}  // namespace beamsift
