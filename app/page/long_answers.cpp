#include "app/page/long_answers.hpp"

namespace beamsift::app {
namespace {

// A request waits this long for its answer. It holds one of the server's two workers meanwhile.
constexpr std::chrono::seconds kAnswerPatience(2);
// Work that has not been asked about for this long has lost its client.
constexpr double kAbandonedS = 5;
// More at once would take the processors from a daemon's searches.
constexpr std::size_t kMostUnderway = 2;

bool is_ready(const std::shared_future<io::HttpReply>& reply, std::chrono::seconds patience = {}) {
  return reply.wait_for(patience) == std::future_status::ready;
}

}  // namespace

io::HttpReply LongAnswers::ask(const std::string& route, const io::HttpQuery& query, Work work) {
  const auto not_yet = [] { return io::HttpReply{.status = 202, .body = "working on it; ask again\n"}; };
  const std::pair key(route, query);
  std::unique_lock lock(mutex_);
  for (auto& [other, job] : underway_) {
    if (seconds_between(job.asked, time_now()) > kAbandonedS && other != key) job.thread.request_stop();
  }
  std::erase_if(underway_, [](const auto& entry) {
    const Underway& job = entry.second;
    return is_ready(job.reply) && (job.thread.get_stop_token().stop_requested() ||
                                   seconds_between(job.asked, time_now()) > 2 * kAbandonedS);
  });
  if (!underway_.contains(key)) {
    if (underway_.size() >= kMostUnderway) return not_yet();
    std::packaged_task<io::HttpReply(const std::stop_token&)> task(std::move(work));
    underway_[key] = {task.get_future(), time_now(), std::jthread(std::move(task))};
  }
  Underway& job = underway_.at(key);
  const std::stop_token stop = job.thread.get_stop_token();
  const std::shared_future<io::HttpReply> reply = job.reply;
  job.asked = time_now();
  lock.unlock();
  if (!is_ready(reply, kAnswerPatience) || stop.stop_requested()) return not_yet();
  lock.lock();
  if (const auto done = underway_.find(key); done != underway_.end() && is_ready(done->second.reply))
    underway_.erase(done);
  return reply.get();
}

}  // namespace beamsift::app
