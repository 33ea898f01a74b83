#pragma once

// Lets a piece of a watched folder find its neighbours in time, even if it comes late, out of order or after
// a restart.

#include "app/service/file_feed.hpp"

namespace beamsift::app {

// Remembers each piece that the folder has had, under its start time and under its end time. The notes are in
// the output folder's cache.
class PieceNotes {
 public:
  explicit PieceNotes(io::OutputFolder& output) : output_(output) {}

  // Only one thread may add pieces. Any thread may look them up.
  void add(const Piece& piece);

  enum class Side { before, after };
  struct Neighbour {
    Piece piece;
    double seconds_ago;  // how long ago the piece came
  };
  // The piece that adjoins `piece` on that side, if its files are still there.
  std::optional<Neighbour> next_to(const Piece& piece, Side side, const SampleSettings& settings) const;
  // The pieces on that side, nearest first, as far as the longest signal of the search can reach.
  std::vector<Piece> beyond(const Piece& piece, Side side, const SearchSettings& settings) const;

 private:
  io::OutputFolder& output_;
};

}  // namespace beamsift::app
