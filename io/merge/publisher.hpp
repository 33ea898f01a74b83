#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "io/logs/background.hpp"
#include "io/logs/log_reader.hpp"
#include "io/logs/repeats.hpp"
#include "io/merge/broker.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift::io {

// Sends an output folder's lines, less the repeats of a signal, to the broker, on a thread of its own. The
// logs are its outbox: it notes how far the broker has them, and sends again whatever is in doubt.
// docs/scaling.md has the messages' format.
class Publisher {
 public:
  Publisher(std::filesystem::path directory, NatsSettings settings);

  // Why its last try failed. Safe from any thread, and waits for nothing.
  std::optional<std::string> fault() const { return fault_.get(); }

 private:
  void work(const std::stop_token& stop);
  void catch_up(const std::stop_token& stop);

  void announce();
  void send_candidates(std::string_view lines);

  void send(const char* about, const Json& record, std::string_view lines);
  void save_progress(const char* log, const LogCursor& cursor);

  std::filesystem::path directory_;
  NatsSettings settings_;
  Broker broker_;
  Index most_bytes_ = 0;  // of a message
  Repeats repeats_;
  Json sent_;  // the stream's mark, and the place in each log
  std::optional<LogCursor> candidates_;
  std::optional<LogCursor> records_;
  std::map<std::string, Instant> announced_;

  Fault fault_;
  std::jthread worker_;  // its end makes one last try
};

}  // namespace beamsift::io
