#pragma once

#include <spdlog/spdlog.h>

#include <mutex>

#include "io/logs/records.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift::io {

// Counts how some work has ended. Safe from any thread.
class Outcomes {
 public:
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

  Json record() const {
    const std::lock_guard lock(mutex_);
    return counts_;
  }
  // Says all the counts, if any was warned of.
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
