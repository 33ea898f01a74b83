#pragma once

#include <map>
#include <thread>

#include "io/logs/log_cursor.hpp"
#include "io/logs/records.hpp"
#include "io/merge/broker.hpp"
#include "pipeline/data/stream.hpp"

namespace beamsift::io {

// Sends an output folder's lines to the broker, on a thread of its own. The logs are its outbox: it notes
// how far the broker has them, and sends again whatever is in doubt. docs/scaling.md has the messages'
// format.
class Publisher {
 public:
  Publisher(std::filesystem::path directory, NatsSettings settings);

 private:
  void work(const std::stop_token& stop);
  void catch_up(const std::stop_token& stop);
  void resume();
  void announce();
  void send_candidates(std::string_view lines);
  void send_endings(std::string_view lines);
  void send(const char* about, const Json& observations, std::string_view lines);
  void note_place(const char* log, const LogCursor& cursor);

  std::filesystem::path directory_;
  NatsSettings settings_;
  Broker broker_;
  // Older records are of observations that a crash ended. Files' times lag the clock a little.
  std::filesystem::file_time_type started_ = std::chrono::file_clock::now() - std::chrono::milliseconds(20);
  Json sent_;  // the stream's mark, and the place in each log
  std::optional<LogCursor> candidates_;
  std::optional<LogCursor> endings_;
  std::map<std::string, Instant> announced_;
  std::jthread worker_;  // its end makes one last try
};

}  // namespace beamsift::io
