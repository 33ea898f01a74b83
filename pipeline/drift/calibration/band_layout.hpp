#pragma once

#include <vector>

#include "pipeline/drift/calibration/bandpass.hpp"

namespace beamsift {

// Divides the band into segments and pieces. The division depends on the band alone, never on the
// tiles, and no fit reaches across the edge of a coarse channel.
//
// A long fit absorbs less of a wide signal, and a short one follows a steeper slope. The slopes are
// at the edges, so segments are short there and grow toward the middle.
class BandLayout {
 public:
  struct Cut {
    std::vector<Segment> segments;
    std::vector<Piece> pieces;
  };

  explicit BandLayout(Index coarse_size);

  int longest_segment() const { return longest_; }
  // A fit reads at most this many channels beyond a channel that it normalises.
  Index reach() const { return Index{kSupportSegments} * longest_; }

  // The channels that must be read to normalise `channels`.
  Range support(Range channels) const;
  // The segments of that support and the pieces of `channels`, with columns counted from `origin`.
  Cut cut(Range channels, Index origin) const;

  // Bounds on a cut whose support is `width` channels.
  Index max_segments(Index width) const;
  Index max_pieces(Index width) const;

 private:
  // Segments and pieces are numbered through the whole band.
  Index segments_per_coarse() const { return std::ssize(edges_) - 1; }
  Index pieces_per_coarse() const { return ceil_div(segments_per_coarse(), kPieceSegments); }
  Index edge(Index segment) const;
  Index piece_of(Index segment) const;
  Range pieces_of(Range channels) const;
  Range segments_read_by(Index piece) const;
  Range segments_read_by(Range pieces) const;

  std::vector<Index> edges_;  // of the segments of one coarse channel
  Index shortest_ = kMaxSegment;
  int longest_;
};

}  // namespace beamsift
