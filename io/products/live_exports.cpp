#include "io/products/live_exports.hpp"

#include <spdlog/spdlog.h>

namespace beamsift::io {
namespace {

constexpr std::string_view kExports = "exports";

bool is_exported(const Candidate& line, const std::vector<Repeats::Twin>& twins) {
  if (products_of(*line.kind).export_format == "dat") return line.verdict != Verdict::injection;
  return line.is_candidate() &&
         Repeats::stands_for_signal(line, twins, CandidateFilter().or_verdicts("candidate"));
}

}  // namespace

void LiveExports::add_logged(ExportFiles& files, const std::string& observation) const {
  output_.for_each_candidate(observation, [&](const Candidate& line) {
    if (is_exported(line, repeats_.twins_of(line))) files.add(line);
  });
}

void LiveExports::owe(const LoggedObservation& observation, const std::exception* error) {
  const std::lock_guard lock(mutex_);
  owed_.insert_or_assign(observation.id, observation);
  if (error == nullptr) return;
  if (!fault_) spdlog::warn("an export could not be written: {}; trying again", error->what());
  fault_ = fmt::format("an export could not be written: {}", error->what());
}

void LiveExports::rewrite(const LoggedObservation& observation) try {
  if (!wanted(observation)) return;
  const std::lock_guard lock(write_mutex_);
  ExportFiles files(output_.directory() / kExports, observation);
  add_logged(files, observation.id);
  files.finish();
} catch (const std::runtime_error& error) {
  owe(observation, &error);
}

void LiveExports::catch_up() {
  std::unique_lock lock(mutex_);
  const std::map<std::string, LoggedObservation> owed = std::exchange(owed_, {});
  lock.unlock();
  for (const auto& [id, observation] : owed) rewrite(observation);
  lock.lock();
  if (owed_.empty() && std::exchange(fault_, std::nullopt)) spdlog::info("all exports are written again");
}

std::optional<std::string> LiveExports::fault() const {
  const std::lock_guard lock(mutex_);
  return fault_;
}

LiveExports::Entry::Entry(LiveExports& exports, LoggedObservation observation)
    : exports_(exports), observation_(std::move(observation)) {
  if (!exports.wanted(observation_)) return;
  {
    const std::scoped_lock lock(exports.write_mutex_, exports.mutex_);
    exports.owed_.erase(observation_.id);
  }
  files_.emplace(exports.output_.directory() / kExports, observation_);
  attempt([&](ExportFiles& files) { exports.add_logged(files, observation_.id); });
}

void LiveExports::Entry::attempt(const std::function<void(ExportFiles&)>& write) {
  try {
    if (files_) write(*files_);
  } catch (const std::system_error& error) {
    files_.reset();
    exports_.owe(observation_, &error);
  }
}

void LiveExports::Entry::add(const Candidate& line, const std::vector<Repeats::Twin>& twins) {
  if (files_ && is_exported(line, twins)) attempt([&](ExportFiles& files) { files.add(line); });
}

void LiveExports::Entry::flush() {
  if (!files_ && exports_.wanted(observation_)) exports_.owe(observation_, nullptr);
  attempt([](ExportFiles& files) { files.flush(); });
}

void LiveExports::Entry::finish() {
  if (!files_) exports_.rewrite(observation_);
  attempt([](ExportFiles& files) { files.finish(); });
}

}  // namespace beamsift::io
