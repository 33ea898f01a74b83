#pragma once

// Where the bandpass is measured and fitted. The noise is measured in segments of 32 to 512 channels. Each
// piece, which is 16 neighbouring segments, gets one fit, made to the 32 segments around it:
//
//   segments  |.|.|.|..|..|...|....|.....|......|.......|........|    from the edge of a coarse channel
//   piece                 [ normalised by the fit ]
//   support         [             read by the fit               ]

#include <vector>

#include "pipeline/drift/calibration/bandpass.hpp"

namespace beamsift {

// Divides the band into segments and pieces. The division depends on the band alone, never on the tiles, and
// no fit reaches across the edge of a coarse channel. Channels count by rising frequency.
//
// A long fit absorbs less of a wide signal, and a short one follows a steeper slope. The slopes are at the
// edges of a coarse channel, so segments are short there and grow toward the middle.
class BandLayout {
 public:
  struct Cut {
    std::vector<Segment> segments;
    std::vector<Piece> pieces;
  };

  // `coarse_size` is the number of fine channels in a coarse channel.
  explicit BandLayout(Index coarse_size);

  int longest_segment() const { return longest_; }
  // A fit reads at most this many channels beyond a channel that it normalises.
  Index reach() const { return Index{kSupportSegments} * longest_; }

  // The channels that must be read to normalise `channels`.
  Range support(Range channels) const;
  // The segments of support(channels), and the pieces that hold `channels`, in columns that count from
  // channel `origin`. Segments and pieces refer to each other by their places in this cut.
  Cut cut(Range channels, Index origin) const;

  // Upper bounds on the sizes of a cut whose support is `width` channels.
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

  std::vector<Index> edges_;  // of the segments of one coarse channel, from 0 to its size
  Index shortest_ = kMaxSegment;
  int longest_;
};

}  // namespace beamsift
