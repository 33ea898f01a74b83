#include "pipeline/drift/calibration/band_layout.hpp"

namespace beamsift {

// Longer fits also mean more overlap between tiles, which only large coarse channels can spread thin. So only
// those of over 2^19 channels, such as the GBT's, get the longest segments.
//
// The proportions here are judgements, not measurements. tests/unit/calibration.cpp checks that they follow a
// roll-off over 15% of the band, and tests/search/cases.cpp that a signal 200 channels wide survives.
BandLayout::BandLayout(Index coarse_size)
    : edges_{0}, longest_(coarse_size > 524288 ? kMaxSegment : kMaxSegment / 2) {
  for (Index at = 0; at < coarse_size;) {
    const Index left = coarse_size - at;
    // A fit covers two thirds of its distance from the edge, and more once it is clear of the outer fifth,
    // where filters roll off. At the edge itself it aims for a 64th of the coarse channel.
    const Index inward = std::min(at, left);
    const Index fit_channels = 2 * inward / 3 + 4 * std::max<Index>(0, inward - coarse_size / 5) / 3;
    const Index wanted = std::max(fit_channels, coarse_size / 64) / kSupportSegments;
    Index length = std::clamp<Index>(wanted / 8 * 8, kMinSegment, longest_);
    if (left <= length) {
      length = left;
    } else if (left < 2 * length) {
      length = left / 2;
    }
    shortest_ = std::min(shortest_, length);
    edges_.push_back(at += length);
  }
}

Index BandLayout::edge(Index segment) const {
  return segment / segments_per_coarse() * edges_.back() + edges_[segment % segments_per_coarse()];
}

Index BandLayout::piece_of(Index segment) const {
  return segment / segments_per_coarse() * pieces_per_coarse() +
         segment % segments_per_coarse() / kPieceSegments;
}

Range BandLayout::pieces_of(Range channels) const {
  const auto piece_at = [&](Index channel) {
    const Index segment = std::ranges::upper_bound(edges_, channel % edges_.back()) - edges_.begin() - 1;
    return piece_of(channel / edges_.back() * segments_per_coarse() + segment);
  };
  return {piece_at(channels.begin), piece_at(channels.end - 1) + 1};
}

Range BandLayout::segments_read_by(Index piece) const {
  const Index count = std::min<Index>(kSupportSegments, segments_per_coarse());
  const Index centred =
      piece % pieces_per_coarse() * kPieceSegments - (kSupportSegments - kPieceSegments) / 2;
  const Index first = std::clamp<Index>(centred, 0, segments_per_coarse() - count);
  return Range{first, first + count}.shifted(piece / pieces_per_coarse() * segments_per_coarse());
}

Range BandLayout::segments_read_by(Range pieces) const {
  return {segments_read_by(pieces.begin).begin, segments_read_by(pieces.end - 1).end};
}

Range BandLayout::support(Range channels) const {
  const Range segments = segments_read_by(pieces_of(channels));
  return {edge(segments.begin), edge(segments.end)};
}

BandLayout::Cut BandLayout::cut(Range channels, Index origin) const {
  const Range pieces = pieces_of(channels);
  const Range segments = segments_read_by(pieces);
  Cut cut;
  for (Index segment = segments.begin; segment < segments.end; ++segment) {
    const Index piece = piece_of(segment);
    cut.segments.push_back({.begin = static_cast<int>(edge(segment) - origin),
                            .length = static_cast<int>(edge(segment + 1) - edge(segment)),
                            .piece = pieces.contains(piece) ? static_cast<int>(piece - pieces.begin) : -1});
  }
  for (Index piece = pieces.begin; piece < pieces.end; ++piece) {
    const Range read = segments_read_by(piece);
    cut.pieces.push_back({.first_segment = static_cast<int>(read.begin - segments.begin),
                          .segments = static_cast<int>(read.size()),
                          .begin = static_cast<int>(edge(read.begin) - origin),
                          .length = static_cast<int>(edge(read.end) - edge(read.begin))});
  }
  return cut;
}

Index BandLayout::max_segments(Index width) const {
  return std::min(width / shortest_, (width / edges_.back() + 1) * segments_per_coarse());
}

Index BandLayout::max_pieces(Index width) const {
  return max_segments(width) / kPieceSegments + width / edges_.back() + 3;
}

}  // namespace beamsift
