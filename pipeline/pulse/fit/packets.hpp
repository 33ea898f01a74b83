#pragma once

// Explains a waterfall as packets: undispersed pulses in different channels, each at its own time.

#include "pipeline/pulse/fit/waterfall.hpp"

namespace beamsift {

// An undispersed boxcar in a run of pieces. Its sweep has no slope.
struct Packet {
  Range pieces;
  Sweep sweep;
};

// The best packet in every run of a waterfall's pieces.
class PacketTable {
 public:
  // `width` is the pulse's boxcar's. Packets from a quarter to twice as wide are tried.
  PacketTable(std::span<const LitPiece> pieces, double width);

  // The best packet that lies within those pieces.
  const Packet& within(Range pieces) const { return best_[pieces.begin * (count_ + 1) + pieces.end]; }
  // Cuts the pieces into `runs` runs, whose packets score the most together. There must be enough pieces.
  std::vector<Range> cut(Index runs) const;

 private:
  Index count_;
  std::vector<Packet> best_;  // [first piece][end piece]
};

}  // namespace beamsift
