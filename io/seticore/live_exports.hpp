#pragma once

// Writes an output folder's `hits` and `stamps` exports as its observations end.

#include <deque>
#include <thread>

#include "io/logs/background.hpp"
#include "io/logs/output_folder.hpp"
#include "io/products/cutouts.hpp"
#include "io/products/product_settings.hpp"
#include "io/seticore/messages.hpp"

namespace beamsift::io {

// They need samples, which may take long to form again, so a thread of its own writes them. They hold the
// tones whose verdict is `candidate`. No fault is thrown. Any thread may use it.
class LiveSeticoreExports {
 public:
  // `cutouts` may be null. It and the folder must outlive this. The destructor waits for the queued exports.
  LiveSeticoreExports(const OutputFolder& output, const ProductSettings& settings, CutoutWriter* cutouts,
                      Index threads);

  // Queues the exports of an observation whose candidates are all logged. `beams` is empty for a stream.
  void add(const LoggedObservation& observation, const std::vector<std::shared_ptr<Source>>& beams);
  // Waits until none is queued or being written.
  void wait() const;
  // Says why the latest export could not be written, or nothing. It never waits for the disk.
  std::optional<std::string> fault() const { return fault_.get(); }

 private:
  struct Queued {
    std::string format;
    LoggedObservation observation;
    std::vector<std::shared_ptr<Source>> beams;
  };

  void work(const std::stop_token& stop);
  void write(const Queued& queued);
  std::shared_ptr<Source> samples_of(const Queued& queued, const Candidate& tone) const;

  const OutputFolder& output_;
  std::vector<std::string> formats_;
  CutoutWriter* cutouts_;
  int threads_;
  Fault fault_;
  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  std::deque<Queued> queue_;  // its first is being written
  std::jthread worker_;
};

}  // namespace beamsift::io
