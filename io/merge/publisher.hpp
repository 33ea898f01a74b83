#pragma once

// The node's side of a search that is spread over several machines. docs/scaling.md has the messages' format.

#include <map>
#include <mutex>
#include <thread>

#include "io/logs/background.hpp"
#include "io/logs/log_reader.hpp"
#include "io/logs/repeats.hpp"
#include "io/merge/broker.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift::io {

// Sends an output folder's candidates and records to the broker, on a thread of its own. Repeats of a signal
// are left out. The logs are its outbox: it notes in `.published` how much of them the broker has, and sends
// again whatever is in doubt. Its destructor makes one last try.
class Publisher {
 public:
  Publisher(std::filesystem::path directory, NatsSettings settings);

  // Says why its last try failed, or nothing. Any thread may call it, and it never waits for the broker.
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
  Index most_bytes_ = 0;  // the size of the longest message that the broker takes
  Repeats repeats_;
  Json sent_;                            // as in `.published`: the stream's mark, and a LogPlace in each log
  std::optional<LogCursor> candidates_;  // empty after a fault, so that both cursors go back to `sent_`
  std::optional<LogCursor> records_;
  std::map<std::string, Instant> announced_;  // when each running observation's record was last sent

  Fault fault_;
  std::jthread worker_;
};

}  // namespace beamsift::io
