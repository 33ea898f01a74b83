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

class TappedStream final : public Stream {
 public:
  TappedStream(Stream& stream, Injector& injector) : stream_(stream), injector_(injector) {}

  Index beams() const override { return stream_.beams(); }
  HeapShape heaps() const override { return stream_.heaps(); }
  Reach await(Index end) override { return stream_.await(end); }
  Delivery read(Index beam, Region region, Rows out, ThreadPool& pool) override;
  void release(Index spectrum) override { stream_.release(spectrum); }
  // All lines of the data before must have been claimed.
  std::optional<Range> skip_shed() override;
  void cancel() override { stream_.cancel(); }

 private:
  Stream& stream_;
  Injector& injector_;
};

}  // namespace beamsift
