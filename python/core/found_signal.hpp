#pragma once

#include "io/plots/plots.hpp"
#include "python/core/array_source.hpp"

namespace beamsift::python {

// A candidate with the samples that hold it. Its calls do not touch Python, and throw InputError with the
// cause if the samples cannot be had.
class FoundSignal {
 public:
  // The candidate with that id in an output folder. Throws UsageError if there is none.
  FoundSignal(const std::filesystem::path& directory, const std::string& id);
  // A candidate that was not logged, from its JSON and that of its observation's record. `array` must be
  // given if an array was searched, and must hold what it held then.
  FoundSignal(const std::string& candidate, const std::string& record, std::optional<SampleArray> array);

  // [spectrum][channel], with NaN for missing. The header's start is `start_s` after that of the observation.
  struct Samples {
    Header header;
    double start_s;
    std::vector<float> values;
  };
  // The region of its cut-out, as recorded.
  Samples cutout() const;
  // A pulse's cut-out, dedispersed at `dm` or else at its own.
  Samples dedispersed(std::optional<double> dm) const;
  // Returns a PNG.
  std::string plot(const io::PlotView& view) const;
  // Returns what `beamsift measure` gives, as JSON.
  std::string measure() const;

 private:
  std::shared_ptr<Source> open(bool in_full) const;
  Samples placed(Header header, std::vector<float> values) const;

  std::optional<std::filesystem::path> directory_;
  Candidate candidate_;
  io::Json record_;
  io::LoggedObservation observation_;
  std::optional<SampleArray> array_;
};

}  // namespace beamsift::python
