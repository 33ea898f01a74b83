#pragma once

// The messages that a node sends. docs/scaling.md has their format.

#include "io/logs/records.hpp"
#include "io/merge/nats_settings.hpp"

namespace beamsift::io {

// Makes messages that a broker will take. Lines are spread over as many as they need. A record or a line that
// is too long by itself has its longest lists cut, and if even that fails it is left out with an error: sent
// as it is, it would be refused for ever, and hold up all that follow.
class MessagePacker {
 public:
  MessagePacker(const NatsSettings& settings, Index most_bytes)
      : settings_(settings), most_bytes_(most_bytes) {}

  // `about` is "candidates" or "endings". `record` may be null, and `lines` empty.
  std::vector<std::string> pack(const char* about, Json record, std::string_view lines) const;

 private:
  std::string head(const char* about, const Json& record) const;

  const NatsSettings& settings_;
  Index most_bytes_;
};

}  // namespace beamsift::io
