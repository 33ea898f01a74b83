#pragma once

#include "app/service/file_feed.hpp"

namespace beamsift::app {

// Remembers the pieces that a watched folder has had, by their start and their end. So one that comes late,
// out of order or after a restart finds its neighbours. The notes are in the output folder's cache.
class PieceNotes {
 public:
  explicit PieceNotes(io::OutputFolder& output) : output_(output) {}

  // For one thread.
  void add(const Piece& piece);

  enum class Side { before, after };
  struct Neighbour {
    Piece piece;
    double seconds_ago;  // that it came
  };
  // The piece that adjoins this one on that side, if its files are still there.
  std::optional<Neighbour> next_to(const Piece& piece, Side side, const SampleSettings& settings) const;
  // As many such as one signal can span, going outwards.
  std::vector<Piece> beyond(const Piece& piece, Side side, const SearchSettings& settings) const;

 private:
  io::OutputFolder& output_;
};

}  // namespace beamsift::app
