#pragma once

// Lets many fits share one request to the back end, since the wait for an answer costs more than the sums.

#include <span>
#include <utility>
#include <vector>

#include "pipeline/pulse/engine.hpp"
#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// The spectra in one sample of a downsampling level.
inline double unit_of(int level) { return 1 << level; }
// A time, and a width of at least one sample, to the nearest sample of a level.
inline Index samples_in(double spectra, int level) { return std::llround(spectra / unit_of(level)); }
inline Index width_in(double spectra, int level) { return std::max<Index>(1, samples_in(spectra, level)); }

// Reads a batch's answers in order, from one of them on. The batch must outlive it.
class SeriesReader {
 public:
  SeriesReader(const SeriesRequest* request, const SeriesSample* samples)
      : request_(request), samples_(samples) {}

  // The request whose answer next() will give.
  const SeriesRequest& upcoming() const { return *request_; }
  std::span<const SeriesSample> next() {
    const int size = request_++->size();
    return {std::exchange(samples_, samples_ + size), static_cast<std::size_t>(size)};
  }

 private:
  const SeriesRequest* request_;
  const SeriesSample* samples_;
};

// Collects requests, has them summed together, and hands their series back in the same order.
class SeriesBatch {
 public:
  // Asks for a series of the pulse's beam, without its hidden channels. `delay` is in spectra, and `times`
  // are in the level's samples.
  void add(const Pulse& pulse, int level, Range channels, double delay, Range times) {
    const double scaled = delay * (1 << kDelayBits) / unit_of(level);
    if (channels.overlaps(pulse.hidden))
      hidden_.emplace_back(requests_.size(), channels.within(pulse.hidden));
    requests_.push_back({times.begin, static_cast<std::uint64_t>(std::llround(scaled)),
                         static_cast<int>(pulse.beam), level, static_cast<int>(channels.begin),
                         static_cast<int>(channels.end), static_cast<int>(times.size())});
  }
  // Asks for just the pulse's boxcar, in some of the channels. Its samples may come added together.
  void add_box(const Pulse& pulse, int level, Range channels) {
    const Index first = samples_in(pulse.track.time - pulse.track.width / 2, level);
    add(pulse, level, channels, pulse.track.delay, {first, first + width_in(pulse.track.width, level)});
    SeriesRequest& request = requests_.back();
    request.totalled = request.length <= kSeriesSection && request.length * channels.size() <= kMostTotalled;
  }
  // Ends a part of the batch, such as one fit's requests.
  void end_part() { part_ends_.push_back(std::ssize(requests_)); }

  // Has the requests summed, and then calls read(part, its reader) for each part. Those calls may run side by
  // side.
  template <class Read>
  void run(PulseEngine& engine, const Read& read) const {
    const std::vector<SeriesSample> samples = sum(engine);
    std::vector<SeriesReader> readers(1, {requests_.data(), samples.data()});
    for (Index request = 0; const Index end : part_ends_) {
      SeriesReader reader = readers.back();
      for (; request < end; ++request) reader.next();
      readers.push_back(reader);
    }
    engine.for_each(std::ssize(part_ends_), [&](Index part) { read(part, readers[part]); });
  }

 private:
  std::vector<SeriesSample> sum(PulseEngine& engine) const;

  std::vector<SeriesRequest> requests_;
  // The few requests that have hidden channels, each with those channels.
  std::vector<std::pair<std::size_t, Range>> hidden_;
  std::vector<Index> part_ends_;
};

}  // namespace beamsift
