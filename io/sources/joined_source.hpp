#pragma once

#include <memory>
#include <vector>

#include "io/sources/placed_source.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift {

// Whether `next` is the same recording of the same beam, and starts where `first` ends.
bool continues(const Header& first, const Header& next);

// Recordings of one beam, each placed by its start time and its band, on the nearest spectrum and channel of
// the first. Time that a band's recordings do not cover is a gap, and channels that none has are absent.
class JoinedSource final : public Source {
 public:
  // The earliest recording.
  explicit JoinedSource(std::shared_ptr<Source> first);

  // For recordings in order of their starts. Returns a caution if it had to be moved onto the grid, and
  // otherwise nothing. Throws InputError, naming the difference, if it has other samples, overlaps another
  // recording, or is too far from them.
  std::string add(std::shared_ptr<Source> next);
  // Comes after the last add().
  void overrule(const HeaderSettings& settings);

  const Source* first_part() const { return bands_.front().parts.front().source.get(); }

  const Header& header() const override { return header_; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override;
  std::vector<Gap> lost_tail() const override;

 private:
  // The recordings of one stretch of channels, in order of time.
  struct Band {
    Range channels;
    std::vector<PlacedSource> parts;
  };

  // Makes it if it is new, and widens the header for it.
  Band& band_at(Range channels);
  void find_absent_channels();

  Header header_;
  std::vector<Band> bands_;  // in the order of the channels
};

}  // namespace beamsift
