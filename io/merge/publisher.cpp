#include "io/merge/publisher.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <condition_variable>
#include <fstream>

#include "io/logs/log_files.hpp"
#include "io/logs/logged_observation.hpp"
#include "io/merge/merger.hpp"
#include "io/merge/messages.hpp"

namespace beamsift::io {
namespace {

constexpr std::string_view kPublished = ".published";
// Of a log, between two notes of the place.
constexpr Index kBatchBytes = 256 << 10;

}  // namespace

Publisher::Publisher(std::filesystem::path directory, NatsSettings settings)
    : directory_(std::move(directory)),
      settings_(std::move(settings)),
      broker_(settings_),
      repeats_(directory_),
      sent_(Json::parse(std::ifstream(directory_ / kPublished), nullptr, false)) {
  if (std::array<char, 256> host{}; settings_.node.empty() && gethostname(host.data(), host.size() - 1) == 0)
    settings_.node = host.data();
  worker_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

void Publisher::work(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kPeriod(200);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any pause;
  for (bool last = false; !last; pause.wait_for(lock, stop, kPeriod, [] { return false; })) {
    last = stop.stop_requested();
    try {
      catch_up(stop);
      set_fault(std::nullopt);
    } catch (const BrokerError& error) {
      candidates_.reset();
      set_fault(fmt::format("cannot reach the broker: {}", error.what()));
      if (last) spdlog::warn("lines that the broker does not have will be published at the next start");
    } catch (const std::exception& error) {
      candidates_.reset();
      const std::string text = fmt::format("cannot publish: {}", error.what());
      if (fault() != text) spdlog::error("{}", text);
      set_fault(text);
    }
  }
}

void Publisher::set_fault(std::optional<std::string> fault) {
  const std::lock_guard lock(fault_mutex_);
  fault_ = std::move(fault);
}

std::optional<std::string> Publisher::fault() const {
  const std::lock_guard lock(fault_mutex_);
  return fault_;
}

void Publisher::resume() {
  const auto place = [&](const char* log) {
    return sent_.contains(log) ? LogPlace::parse(sent_[log]) : LogPlace{};
  };
  candidates_.emplace(directory_, kCandidates, place("candidates"));
  endings_.emplace(directory_, kObservations, place("observations"));
  announced_.clear();
}

void Publisher::note_place(const char* log, const LogCursor& cursor) {
  const Broker::Extent extent = broker_.extent();
  if (sent_.at("stream") != extent.created) throw BrokerError("its stream has been made anew");
  sent_.update(extent.mark());
  sent_[log] = cursor.place().text();
  write_file(directory_ / kPublished, to_line(sent_));
}

// An ending is read before the lines, and sent after them, so that it follows all its own.
void Publisher::catch_up(const std::stop_token& stop) {
  constexpr double kLastTryS = 10;
  const Broker::Extent extent = broker_.extent();
  most_bytes_ = extent.most_bytes;
  if (!broker_.goes_on_from(sent_, extent)) {
    if (sent_.is_object()) spdlog::warn("the broker has lost messages, so all the logs are published again");
    sent_ = extent.mark();
    candidates_.reset();
  }
  if (!candidates_) resume();
  const Instant began = time_now();
  for (bool more = true; more;) {
    announce();
    const std::string endings = endings_->take(kBatchBytes);
    for (std::string lines; !(lines = candidates_->take(kBatchBytes)).empty();) {
      send_candidates(lines);
      note_place("candidates", *candidates_);
      if (stop.stop_requested() && seconds_between(began, time_now()) > kLastTryS)
        throw BrokerError("no time");
    }
    more = !endings.empty();
    send_endings(endings);
    if (more) note_place("observations", *endings_);
  }
}

// So that merge counts the beams that have no line.
void Publisher::announce() {
  std::erase_if(announced_,
                [](const auto& entry) { return seconds_between(entry.second, time_now()) > kAnnounceS; });
  for (const Json& record : running_records(directory_)) {
    if (announced_.emplace(record.at("observation"), time_now()).second) send("candidates", record, {});
  }
}

void Publisher::send_candidates(std::string_view lines) {
  CandidateParser parser;
  std::map<std::string, std::string> by_observation;
  for_each_line(lines, [&](std::string_view text) {
    if (const Candidate* line = parser.parse(text); line == nullptr || repeats_.shows(*line))
      (by_observation[observation_of(text)] += text) += '\n';
  });
  for (const auto& [id, own] : by_observation)
    send("candidates", find_record(directory_, id).value_or(Json()), own);
}

void Publisher::send_endings(std::string_view lines) {
  for_each_line(lines, [&](std::string_view line) {
    if (const Json record = Json::parse(line, nullptr, false); record.is_object())
      send("endings", record, {});
  });
}

void Publisher::send(const char* about, const Json& record, std::string_view lines) {
  for (const std::string& message : MessagePacker(settings_, most_bytes_).pack(about, record, lines))
    broker_.publish(message);
}

}  // namespace beamsift::io
