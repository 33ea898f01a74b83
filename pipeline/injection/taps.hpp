#pragma once

// Wrappers that add an injector's signals to the samples that are read from files or from a stream. The
// inputs themselves never change. The inputs and the injector must outlive their wrapper.

#include "pipeline/injection/injector.hpp"

namespace beamsift {

// Wraps the sources of all beams of an observation.
class TappedSources {
 public:
  // `sources` has an entry for each beam, which is null if the beam has no data.
  TappedSources(std::span<Source* const> sources, Injector& injector);

  // The sources to search in place of the originals, with the same nulls. They live as long as this object.
  std::span<Source* const> sources() const { return sources_; }

 private:
  std::vector<std::unique_ptr<Source>> taps_;
  std::vector<Source*> sources_;
};

// Wraps a stream.
class TappedStream final : public StreamTap {
 public:
  TappedStream(Stream& stream, Injector& injector) : StreamTap(stream), injector_(injector) {}

  Delivery read(Index beam, Region region, Rows out, ThreadPool& pool) override;
  // Also settles the outcome of every injection so far. So the injector must already have seen all candidates
  // from before the shed data.
  std::optional<Range> skip_shed() override;

 private:
  Injector& injector_;
};

}  // namespace beamsift
