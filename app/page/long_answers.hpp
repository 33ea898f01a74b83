#pragma once

#include <future>
#include <mutex>
#include <thread>

#include "io/net/http_server.hpp"
#include "pipeline/core/stopwatch.hpp"

namespace beamsift::app {

// Works out answers that may take longer than a connection is kept open, such as those that read a whole log.
// Each has a thread of its own. Until it is ready, a request gets status 202, and the client asks again. Any
// thread may use it. The destructor stops the work, and waits for it.
class LongAnswers {
 public:
  using Work = std::function<io::HttpReply(const std::stop_token&)>;

  // Returns the answer to that route and query, and throws what its work threw. It starts `work` unless that
  // is already under way. Work that nobody asks about any more is told to stop, and its answer is dropped.
  io::HttpReply ask(const std::string& route, const io::HttpQuery& query, Work work);

 private:
  struct Underway {
    std::shared_future<io::HttpReply> reply;
    Instant asked;
    std::jthread thread;
  };

  std::mutex mutex_;
  std::map<std::pair<std::string, io::HttpQuery>, Underway> underway_;
};

}  // namespace beamsift::app
