#include "pipeline/pulse/fit/packets.hpp"

namespace beamsift {
namespace {

// A boxcar that overlaps the track's, and is no wider, ends within this many widths of its centre.
constexpr double kOnTrackWidths = 1.5;

// The best boxcar on a series whose first sample is at time `first`.
Sweep best_packet(std::span<const Series::Box> series, double first, double width) {
  std::vector<Series::Box> totals(series.size() + 1);
  for (std::size_t i = 0; i < series.size(); ++i) totals[i + 1] = totals[i] + series[i];
  Sweep best{first};
  for (const double factor : {0.25, 0.5, 1.0, 2.0}) {
    const Index size = std::max<Index>(1, std::llround(factor * width));
    for (Index start = 0; start + size < std::ssize(totals); start += ceil_div(size, 4)) {
      const Series::Box box = totals[start + size] - totals[start];
      if (box.sum <= 0 || box.sum * box.sum <= best.score * box.count ||
          box.count < 1e-9 * totals.back().count)
        continue;
      best = {first + static_cast<double>(2 * start + size) / 2, 0, static_cast<double>(size) / kBoxcarSigmas,
              box.sum * box.sum / box.count};
    }
  }
  return best;
}

}  // namespace

PacketTable::PacketTable(std::span<const LitPiece> pieces, double width)
    : count_(std::ssize(pieces)), best_((count_ + 1) * (count_ + 1)) {
  const Index length = std::ssize(pieces.front().samples);
  for (Index first = count_ - 1; first >= 0; --first) {
    // The lowest piece has the longest lag. A packet can reach no piece whose samples miss its own.
    const Index origin = std::llround(pieces[first].lag);
    std::vector<Series::Box> series(length);
    for (Index end = first + 1; end <= count_; ++end) {
      Packet& best = best_[first * (count_ + 1) + end];
      const LitPiece& piece = pieces[end - 1];
      const Index earlier = origin - std::llround(piece.lag);
      const double weight = piece.amplitude;
      for (Index i = earlier; i < length; ++i) {
        const auto [sum, count] = piece.samples[i];
        series[i - earlier] = series[i - earlier] + Series::Box{weight * sum, weight * weight * count};
      }
      // A packet must lie on the track in one of its pieces, or it is other light than the pulse's.
      const Range times = Range{length / 2 - earlier, length / 2}
                              .widened(std::llround(kOnTrackWidths * width) + 1)
                              .within({0, length - earlier});
      if (!times.empty())
        best = {{first, end},
                best_packet(std::span(series).subspan(times.begin, times.size()),
                            static_cast<double>(origin + times.begin), width)};
      for (const Range part : {Range{first + 1, end}, Range{first, end - 1}}) {
        if (!part.empty() && (best.pieces.empty() || within(part).sweep.score > best.sweep.score))
          best = within(part);
      }
    }
  }
}

std::vector<Range> PacketTable::cut(Index runs) const {
  // totals[r][e] is the best score of r + 1 runs that end at piece e, and starts[r][e] is where the last
  // begins.
  std::vector totals(runs, std::vector<double>(count_ + 1, -1));
  std::vector starts(runs, std::vector<Index>(count_ + 1));
  for (Index end = 1; end <= count_; ++end) totals[0][end] = within({0, end}).sweep.score;
  for (Index run = 1; run < runs; ++run) {
    for (Index end = run + 1; end <= count_; ++end) {
      for (Index start = run; start < end; ++start) {
        const double total = totals[run - 1][start] + within({start, end}).sweep.score;
        if (total <= totals[run][end]) continue;
        totals[run][end] = total;
        starts[run][end] = start;
      }
    }
  }
  std::vector<Range> cuts;
  for (Index run = runs - 1, end = count_; run >= 0; end = starts[run--][end])
    cuts.push_back({starts[run][end], end});
  return cuts;
}

}  // namespace beamsift
