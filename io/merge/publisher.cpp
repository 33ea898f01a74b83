#include "io/merge/publisher.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <condition_variable>
#include <fstream>

#include "io/logs/log_files.hpp"
#include "io/logs/logged_observation.hpp"
#include "io/merge/merger.hpp"

namespace beamsift::io {
namespace {

constexpr std::string_view kPublished = ".published";
// A broker takes messages of 1 MiB, unless it is told otherwise.
constexpr Index kBatchBytes = 256 << 10;
constexpr std::size_t kMostListedGaps = 1000;

Json shortened(Json record) {
  if (Json& gaps = record["not_searched"]; gaps.size() > kMostListedGaps)
    gaps.erase(gaps.begin() + kMostListedGaps, gaps.end());
  return record;
}

}  // namespace

Publisher::Publisher(std::filesystem::path directory, NatsSettings settings)
    : directory_(std::move(directory)),
      settings_(std::move(settings)),
      broker_(settings_),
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
  if (const Broker::Extent extent = broker_.extent(); !broker_.goes_on_from(sent_, extent)) {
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
    if (announced_.emplace(record.at("observation"), time_now()).second)
      send("candidates", Json::array({record}), {});
  }
}

void Publisher::send_candidates(std::string_view lines) {
  std::map<std::string, std::string> by_observation;
  for_each_line(lines,
                [&](std::string_view line) { (by_observation[observation_of(line)] += line) += '\n'; });
  for (const auto& [id, own] : by_observation) {
    const std::optional<Json> record = find_record(directory_, id);
    send("candidates", record ? Json::array({shortened(*record)}) : Json::array(), own);
  }
}

void Publisher::send_endings(std::string_view lines) {
  for_each_line(lines, [&](std::string_view line) {
    if (Json record = Json::parse(line, nullptr, false); record.is_object())
      send("endings", Json::array({shortened(std::move(record))}), {});
  });
}

void Publisher::send(const char* about, const Json& observations, std::string_view lines) {
  const Json head{{"schema", 1},
                  {"about", about},
                  {"node", settings_.node},
                  {"first_beam", settings_.first_beam},
                  {"observations", observations}};
  broker_.publish(to_line(head).append(lines));
}

}  // namespace beamsift::io
