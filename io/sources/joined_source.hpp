#pragma once

// Joins the files of one beam, in time and in frequency, so that the search sees one recording.

#include <memory>
#include <vector>

#include "io/sources/placed_source.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift {

// Whether `next` has the same target, beam, band and kind of samples as `first`, and starts where `first`
// ends.
bool continues(const Header& first, const Header& next);

// Several recordings of one beam, on the grid of spectra and channels of the first. Each is placed by its
// start time and its band. Time that no recording of a band covers is a gap, and channels that no recording
// has are absent. One thread builds it; after that, several threads may read it at once.
class JoinedSource final : public Source {
 public:
  // `first` is the earliest recording.
  explicit JoinedSource(std::shared_ptr<Source> first);

  // Adds a recording. They must come in order of their starts. Returns a caution for the user if it had to be
  // moved onto the grid or has another coherent_dm, and otherwise an empty string. Throws InputError, naming
  // the cause, if it has another kind of samples, overlaps another recording, or lies too far from the
  // others.
  std::string add(std::shared_ptr<Source> next);
  // Applies the user's settings to the header of the whole. Call it after the last add().
  void overrule(const HeaderSettings& settings);

  // The earliest recording of the band that has channel 0.
  const Source* first_part() const { return bands_.front().parts.front().source.get(); }

  const Header& header() const override { return header_; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override;
  std::vector<Gap> lost_end() const override;

 private:
  // The recordings of one stretch of channels, in order of time.
  struct Band {
    Range channels;
    std::vector<PlacedSource> parts;
  };

  // Finds the band with those channels. A new band is inserted, and the header's grid is widened to hold it.
  Band& band_at(Range channels);
  void find_absent_channels();

  Header header_;
  std::vector<Band> bands_;  // in the order of the channels
};

}  // namespace beamsift
