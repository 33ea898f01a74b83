#include "pipeline/pulse/verdicts/burst_board.hpp"

#include "pipeline/graph/slots.hpp"

namespace beamsift {

void BurstBoard::post(Index span, const SpanPulses& news) {
  const std::lock_guard lock(mutex_);
  Entry& entry = spans_[span];
  std::ranges::copy(news.found, std::back_inserter(entry.news.found));
  std::ranges::copy(news.waiting, std::back_inserter(entry.news.waiting));
  if (++entry.posts < queues_) return;
  entry.bursts = sifter_.add(std::move(entry.news));
  posted_.notify_all();
}

std::span<Burst> BurstBoard::await(Index span) {
  std::unique_lock lock(mutex_);
  Entry& entry = spans_.at(span);
  posted_.wait(lock, [&] { return aborted_ || entry.posts == queues_; });
  if (aborted_) throw Aborted();
  return entry.bursts;
}

std::vector<Candidate> BurstBoard::take_lines(Index end) {
  std::vector<Burst> bursts;
  for (const std::lock_guard lock(mutex_); !spans_.empty() && spans_.begin()->first < end;)
    std::ranges::move(spans_.extract(spans_.begin()).mapped().bursts, std::back_inserter(bursts));
  std::vector<Candidate> lines;
  for (const Burst& burst : bursts) {
    if (std::optional<Candidate> line = burst_line(plan_, burst)) lines.push_back(std::move(*line));
  }
  return lines;
}

void BurstBoard::abort() {
  const std::lock_guard lock(mutex_);
  aborted_ = true;
  posted_.notify_all();
}

}  // namespace beamsift
