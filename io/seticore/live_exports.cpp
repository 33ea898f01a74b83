#include "io/seticore/live_exports.hpp"

#include <spdlog/spdlog.h>

#include "io/products/candidate_samples.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {

LiveSeticoreExports::LiveSeticoreExports(const OutputFolder& output, const ProductSettings& settings,
                                         CutoutWriter* cutouts, Index threads)
    : output_(output), cutouts_(cutouts), threads_(static_cast<int>(threads)) {
  std::ranges::copy_if(settings.exports, std::back_inserter(formats_), is_seticore_format);
  if (!formats_.empty()) worker_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

void LiveSeticoreExports::add(const LoggedObservation& observation,
                              const std::vector<std::shared_ptr<Source>>& beams) {
  const std::lock_guard lock(mutex_);
  for (const std::string& format : formats_) {
    if (suits_seticore_format(observation, format)) queue_.push_back({format, observation, beams});
  }
  changed_.notify_all();
}

void LiveSeticoreExports::wait() const {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return queue_.empty(); });
}

void LiveSeticoreExports::work(const std::stop_token& stop) {
  for (std::unique_lock lock(mutex_); changed_.wait(lock, stop, [&] { return !queue_.empty(); });) {
    const Queued& next = queue_.front();
    lock.unlock();
    write(next);
    lock.lock();
    queue_.pop_front();
    changed_.notify_all();
  }
}

// A hit takes its cut-out if it has one, since a stream has nothing else and a formed beam is slow to read.
std::shared_ptr<Source> LiveSeticoreExports::samples_of(const Queued& queued, const Candidate& tone) const {
  if (queued.format == "hits") {
    constexpr std::chrono::milliseconds kLookPeriod(10);
    while (cutouts_ != nullptr && cutouts_->is_making(tone.id)) std::this_thread::sleep_for(kLookPeriod);
    if (std::unique_ptr<Source> cutout = open_cutout(output_.directory(), tone.id)) return cutout;
  }
  const Index beam = queued.observation.beam_index_of(tone);
  if (beam >= std::ssize(queued.beams) || !queued.beams[beam])
    throw InputError("it has no cut-out, and no file");
  return queued.beams[beam];
}

void LiveSeticoreExports::write(const Queued& queued) try {
  SeticoreExport own{
      queued.format, queued.observation, {}, [&](const Candidate& tone) { return samples_of(queued, tone); }};
  output_.for_each_candidate(queued.observation.id, [&](const Candidate& candidate) {
    if (candidate.is_candidate()) own.tones.push_back(candidate);
  });
  ThreadPool pool(threads_);
  own.save(output_.directory() / "exports", pool);
  fault_.set(std::nullopt);
} catch (const std::exception& error) {
  const std::string cause = fmt::format("the {} of observation {} could not be written: {}", queued.format,
                                        queued.observation.id, error.what());
  spdlog::error("{}; `beamsift candidates --format {}` writes them later", cause, queued.format);
  fault_.set(cause);
}

}  // namespace beamsift::io
