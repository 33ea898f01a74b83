#pragma once

// Counters for background work, whose failures must be reported without flooding the user with warnings.

#include <spdlog/spdlog.h>

#include <mutex>

#include "io/logs/records.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift::io {

// Counts how many pieces of some work have ended in each way. Any thread may use it.
class Outcomes {
 public:
  // `names` are all the possible outcomes, in the order of record().
  Outcomes(std::initializer_list<const char*> names) {
    for (const char* name : names) counts_[name] = 0;
  }

  // Counts one more. A `warning` is logged too, but at most once a minute for each outcome.
  void add(const char* name, const std::string& warning = {}) {
    constexpr double kQuietS = 60;
    const std::lock_guard lock(mutex_);
    counts_.at(name) = counts_.at(name).get<Index>() + 1;
    if (warning.empty()) return;
    const auto [last, first] = warned_.emplace(name, time_now());
    if (!first && seconds_between(last->second, time_now()) < kQuietS) return;
    last->second = time_now();
    spdlog::warn("{}", warning);
  }

  // Returns an object with each outcome's count.
  Json record() const {
    const std::lock_guard lock(mutex_);
    return counts_;
  }
  // Logs the counts as one warning about `what`, if any outcome had a warning.
  void sum_up(const std::string& what) const {
    const std::lock_guard lock(mutex_);
    std::string text;
    for (const auto& entry : counts_.items()) {
      if (entry.value() != 0) text += fmt::format(", {} {}", entry.value().dump(), entry.key());
    }
    if (!warned_.empty()) spdlog::warn("{}: {}", what, text.substr(2));
  }

 private:
  mutable std::mutex mutex_;
  Json counts_;
  std::map<std::string, Instant> warned_;
};

}  // namespace beamsift::io
