#pragma once

// Inputs with an injector's signals added to what is read from them. The inputs themselves never change.

#include "pipeline/injection/injector.hpp"

namespace beamsift {

class TappedSources {
 public:
  // `sources` are the beams; null for one with no data.
  TappedSources(std::span<Source* const> sources, Injector& injector);

  std::span<Source* const> sources() const { return sources_; }

 private:
  std::vector<std::unique_ptr<Source>> taps_;
  std::vector<Source*> sources_;
};

class TappedStream final : public StreamTap {
 public:
  TappedStream(Stream& stream, Injector& injector) : StreamTap(stream), injector_(injector) {}

  Delivery read(Index beam, Region region, Rows out, ThreadPool& pool) override;
  // All lines of the data before must have been claimed.
  std::optional<Range> skip_shed() override;

 private:
  Injector& injector_;
};

}  // namespace beamsift
