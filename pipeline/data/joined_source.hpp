#pragma once

#include <memory>
#include <vector>

#include "pipeline/data/source.hpp"

namespace beamsift {

// Consecutive recordings of one beam, each placed by its start time. Time that none covers is a gap.
class JoinedSource final : public Source {
 public:
  explicit JoinedSource(std::shared_ptr<Source> first);

  // Throws InputError, naming the difference, unless `next` has the same band and starts on a spectrum
  // of this one's, after its last.
  void append(std::shared_ptr<Source> next);

  const Header& header() const override { return header_; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override;
  std::vector<Gap> lost_tail() const override;

 private:
  struct Part {
    std::shared_ptr<Source> source;
    Range spectra;
  };

  Header header_;
  std::vector<Part> parts_;
};

}  // namespace beamsift
