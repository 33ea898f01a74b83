#include "io/merge/publisher.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <fstream>

#include "io/logs/log_files.hpp"
#include "io/logs/logged_observation.hpp"
#include "io/logs/records.hpp"
#include "io/merge/merger.hpp"
#include "io/merge/nats_settings.hpp"

namespace beamsift::io {
namespace {

// A published record lists at most this many gaps, which keeps messages small. The value is a judgement.
constexpr std::size_t kMostListedGaps = 1000;

// Halves the longest of the lists or texts at `fields` until the record has at most `most_bytes`. Returns
// whether it then fits. Each list keeps its first entry, so the record keeps its form.
bool shorten(Json& record, std::initializer_list<const char*> fields, Index most_bytes) {
  while (std::ssize(to_line(record)) > most_bytes) {
    record["shortened"] = true;
    Json* longest = nullptr;
    for (const char* field : fields) {
      const Json::json_pointer pointer(field);
      if (!record.contains(pointer)) continue;
      Json& value = record.at(pointer);
      if ((value.is_string() ? value.get_ref<const std::string&>().size() : value.size()) < 2) continue;
      if (longest == nullptr || to_line(value).size() > to_line(*longest).size()) longest = &value;
    }
    if (longest == nullptr) return false;
    if (longest->is_string()) {
      auto& text = longest->get_ref<std::string&>();
      text.resize(text.size() / 2);
    } else {
      longest->erase(longest->begin() + static_cast<Index>(longest->size() / 2), longest->end());
    }
  }
  return true;
}

// Returns a candidate's line, cut to fit, or an empty string if it cannot be. The weakest beams go first.
std::string shortened_line(std::string_view text, Index most_bytes) {
  Json line = Json::parse(text, nullptr, false);
  if (!line.is_object()) return {};
  if (Json& beams = line["beams"]; beams.is_array()) {
    std::stable_sort(beams.begin(), beams.end(),
                     [](const Json& a, const Json& b) { return a.value("snr", 0.0) > b.value("snr", 0.0); });
  }
  return shorten(line, {"/beams", "/source", "/reason", "/flagged_channels"}, most_bytes) ? to_line(line)
                                                                                          : "";
}

// The first line of a message. `record` may be null.
std::string envelope(const NatsSettings& settings, const char* about, const Json& record) {
  return to_line({{"schema", 1},
                  {"about", about},
                  {"node", settings.node},
                  {"first_beam", settings.first_beam},
                  {"observations", record.is_null() ? Json::array() : Json::array({record})}});
}

// Makes messages of at most `most_bytes` from an observation's record, which may be null, and its candidates'
// lines, which may be none. `about` is "candidates" or "endings". A record or a line that is too long by
// itself has its longest lists cut. If even that fails it is left out with an error: the broker would refuse
// it for ever, which would hold up all that follow.
std::vector<std::string> pack_messages(const NatsSettings& settings, Index most_bytes, const char* about,
                                       Json record, std::string_view lines) {
  const std::string bare = envelope(settings, about, Json());
  const Index room = most_bytes - std::ssize(bare);
  const auto leave_out = [&](const std::string& what) {
    spdlog::error("{} is not published, as the broker takes only {} bytes; raise its max_payload", what,
                  most_bytes);
  };
  if (record.is_object()) {
    if (Json& gaps = record["not_searched"]; gaps.size() > kMostListedGaps)
      gaps.erase(gaps.begin() + kMostListedGaps, gaps.end());
    if (!shorten(record,
                 {"/not_searched", "/inputs", "/recordings", "/content", "/error", "/header/source",
                  "/settings/masks", "/settings/beams/positions", "/positions", "/removed/restless/channels",
                  "/removed/restless/times_s", "/removed/restless/beams", "/removed/impulses/channels",
                  "/removed/impulses/times_s", "/removed/impulses/beams"},
                 room)) {
      leave_out("the record of observation " + record.value("observation", ""));
      record = nullptr;
    }
  }

  // Each message has the record if there is room. Otherwise it has just been sent in an earlier one.
  const std::string full = envelope(settings, about, record);
  std::vector<std::string> messages;
  if (!record.is_null()) messages.push_back(full);
  for_each_line(lines, [&](std::string_view text) {
    const std::string line = std::ssize(text) < room ? std::string(text) + '\n' : shortened_line(text, room);
    if (line.empty()) return leave_out(fmt::format("candidate {}", take_text(text, R"("id":")")));
    const auto fits_after = [&](const std::string& start) {
      return std::ssize(start) + std::ssize(line) <= most_bytes;
    };
    if (messages.empty() || !fits_after(messages.back())) messages.push_back(fits_after(full) ? full : bare);
    messages.back() += line;
  });
  return messages;
}

constexpr std::string_view kPublished = ".published";
// How much of a log is sent between two saves of the progress, and so the most that a crash sends twice.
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
  for (bool last = false; !last; sleep_unless_stopped(stop, kPeriod)) {
    last = stop.stop_requested();
    try {
      catch_up(stop);
      fault_.set(std::nullopt);
    } catch (const BrokerError& error) {
      candidates_.reset();
      fault_.set(fmt::format("cannot reach the broker: {}", error.what()));
      if (last) spdlog::warn("candidates that the broker does not have will be published at the next start");
    } catch (const std::exception& error) {
      candidates_.reset();
      const std::string text = fmt::format("cannot publish: {}", error.what());
      if (fault_.set(text) != text) spdlog::error("{}", text);
    }
  }
}

void Publisher::save_progress(const char* log, const LogCursor& cursor) {
  const Broker::Extent extent = broker_.extent();
  if (sent_.at("stream") != extent.created) throw BrokerError("its stream has been made anew");
  sent_.update(extent.mark());
  sent_[log] = cursor.place().text();
  write_file(directory_ / kPublished, to_line(sent_));
}

// Records are read before the candidates, and sent after them, so that a record follows all its own
// candidates.
void Publisher::catch_up(const std::stop_token& stop) {
  // After a stop, sending ends once the round has lasted this long. The next start sends the rest. A
  // judgement.
  constexpr double kLastTryS = 10;
  const Broker::Extent extent = broker_.extent();
  most_bytes_ = extent.most_bytes;
  if (!broker_.goes_on_from(sent_, extent)) {
    if (sent_.is_object()) spdlog::warn("the broker has lost messages, so all the logs are published again");
    sent_ = extent.mark();
    candidates_.reset();
  }
  if (!candidates_) {
    const auto saved = [&](const char* log) {
      return sent_.contains(log) ? LogPlace::parse(sent_[log]) : LogPlace{};
    };
    candidates_.emplace(directory_, kCandidates, saved("candidates"));
    records_.emplace(directory_, kObservations, saved("observations"));
    announced_.clear();
  }
  const Instant began = time_now();
  for (bool more = true; more;) {
    announce();
    const std::string records = records_->take(kBatchBytes);
    for (std::string lines; !(lines = candidates_->take(kBatchBytes)).empty();) {
      send_candidates(lines);
      save_progress("candidates", *candidates_);
      if (stop.stop_requested() && seconds_between(began, time_now()) > kLastTryS)
        throw BrokerError("no time");
    }
    more = !records.empty();
    for_each_line(records, [&](std::string_view text) {
      if (const Json record = Json::parse(text, nullptr, false); record.is_object())
        send("endings", record, {});
    });
    if (more) save_progress("observations", *records_);
  }
}

// Sends the records of running observations, so that `merge` counts the beams that have no candidate.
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
    if (const Candidate* candidate = parser.parse(text); !candidate || repeats_.shows(*candidate))
      (by_observation[observation_of(text)] += text) += '\n';
  });
  for (const auto& [id, own] : by_observation)
    send("candidates", find_record(directory_, id).value_or(Json()), own);
}

void Publisher::send(const char* about, const Json& record, std::string_view lines) {
  for (const std::string& message : pack_messages(settings_, most_bytes_, about, record, lines))
    broker_.publish(message);
}

}  // namespace beamsift::io
