#include "io/products/voevent_writer.hpp"

#include <spdlog/spdlog.h>

#include <fstream>

#include "io/logs/candidate_parser.hpp"
#include "io/logs/log_cursor.hpp"
#include "io/logs/log_pages.hpp"
#include "io/products/kind_products.hpp"
#include "io/products/voevent.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

constexpr std::string_view kVoEventPlace = ".voevents";

}  // namespace

VoEventWriter::VoEventWriter(std::filesystem::path directory, VoEventSettings settings, Repeats& repeats)
    : directory_(std::move(directory)),
      settings_(std::move(settings)),
      repeats_(repeats),
      settled_(end_of_log(directory_, kCandidates)),
      end_before_(settled_) {
  if (std::ifstream(directory_ / kVoEventPlace) >> noted_) {
    try {
      settled_ = LogPlace::parse(noted_);
      owing_ = true;
    } catch (const UsageError&) {
      spdlog::warn("{}: it is damaged, so the last run's last VOEvents may be missing",
                   (directory_ / kVoEventPlace).string());
    }
  }
  catch_up();
}

VoEventWriter::~VoEventWriter() {
  if (owing_) catch_up();
  if (owing_) {
    spdlog::warn("the VOEvents that could not be written will be at the next start");
  } else {
    std::error_code stays;
    std::filesystem::remove(directory_ / kVoEventPlace, stays);
  }
}

void VoEventWriter::note_fault(const std::exception& error) {
  const std::lock_guard lock(fault_mutex_);
  owing_ = true;
  if (!fault_) spdlog::warn("a VOEvent could not be written: {}; trying again", error.what());
  fault_ = fmt::format("a VOEvent could not be written: {}", error.what());
}

std::optional<std::string> VoEventWriter::fault() const {
  const std::lock_guard lock(fault_mutex_);
  return fault_;
}

void VoEventWriter::write_once(const LoggedObservation& observation, const Candidate& line) {
  const std::lock_guard lock(write_mutex_);
  if (written_[0].contains(line.id) || written_[1].contains(line.id)) return;
  write_voevent(directory_, settings_, observation, line);
  written_[0].insert(line.id);
}

void VoEventWriter::offer(const LoggedObservation& observation, const Candidate& line,
                          const std::vector<Repeats::Twin>& twins) try {
  if (products_of(*line.kind).has_voevents && Repeats::stands_for_signal(line, twins, settings_.filter))
    write_once(observation, line);
} catch (const std::system_error& error) {
  note_fault(error);
}

void VoEventWriter::write_owed() {
  CandidateParser parser;
  LogCursor cursor(directory_, kCandidates, settled_);
  for (std::string lines; !(lines = cursor.take(kMebibyte)).empty();) {
    for_each_line(lines, [&](std::string_view text) {
      const Candidate* line = parser.parse(text);
      if (line == nullptr || !products_of(*line->kind).has_voevents ||
          !repeats_.shows(*line, settings_.filter) ||
          std::filesystem::exists(voevent_path(directory_, line->id)))
        return;
      if (const std::optional<LoggedObservation> observation =
              find_observation(directory_, line->observation)) {
        write_once(*observation, *line);
      } else {
        spdlog::error("no VOEvent for {}: its observation is not in the logs", line->id);
      }
    });
  }
}

void VoEventWriter::catch_up() try {
  std::unique_lock lock(fault_mutex_);
  const bool owed = std::exchange(owing_, false);
  lock.unlock();
  if (owed) write_owed();

  settled_ = std::exchange(end_before_, end_of_log(directory_, kCandidates));
  {
    const std::lock_guard writing(write_mutex_);
    written_[1] = std::exchange(written_[0], {});
  }
  if (std::error_code unknown;
      settled_.text() != noted_ || !std::filesystem::exists(directory_ / kVoEventPlace, unknown)) {
    write_file(directory_ / kVoEventPlace, settled_.text() + '\n');
    noted_ = settled_.text();
  }
  lock.lock();
  if (!owing_ && std::exchange(fault_, std::nullopt)) spdlog::info("all VOEvents are written again");
} catch (const std::exception& error) {
  note_fault(error);
}

}  // namespace beamsift::io
