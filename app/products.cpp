#include "app/products.hpp"

#include "io/logs/log_cursor.hpp"
#include "io/products/voevent.hpp"
#include "pipeline/graph/memory_plan.hpp"

namespace beamsift::app {
namespace {

bool is_exported(const LoggedLine& line) {
  static const LineFilter tones = LineFilter().or_verdicts(io::kDatVerdicts);
  static const LineFilter pulses = LineFilter().or_verdicts(io::kCandVerdicts);
  return (line.pulse() ? pulses : tones).passes(line);
}

io::CutoutWriter::Request request_for(const LoggedLine& line, const std::shared_ptr<Source>& source,
                                      const io::LoggedObservation& observation) {
  return {line.id, line.snr, source, cut_around(line, source->header(), observation.dispersion_constant)};
}

}  // namespace

Products::Products(io::OutputFolder& output, ProductSettings settings, Index threads)
    : output_(output),
      settings_(std::move(settings)),
      room_(std::make_shared<std::atomic<Index>>(
          settings_.cutout_buffer_bytes > 0 ? settings_.cutout_buffer_bytes : machine_bytes() / 8)) {
  for (const TriggerSettings& trigger : settings_.triggers) triggers_.emplace_back(trigger);
  if (settings_.cutout_bytes > 0)
    cutouts_.emplace(output.directory(), settings_.cutout_bytes, std::clamp<Index>(threads / 2, 1, 8));
}

void Products::try_writing(const char* what, const std::function<void()>& write) {
  try {
    write();
    const std::lock_guard lock(fault_mutex_);
    fault_.reset();
  } catch (const std::system_error& error) {
    const std::string text = fmt::format("{} could not be written: {}", what, error.what());
    files_.add("failed", text);
    const std::lock_guard lock(fault_mutex_);
    fault_ = text;
  }
}

std::optional<std::string> Products::fault() const {
  const std::lock_guard lock(fault_mutex_);
  return fault_;
}

std::optional<io::ExportFiles> Products::start_exports(const io::LoggedObservation& observation) {
  if (!(observation.pulse() ? settings_.cand : settings_.dat)) return std::nullopt;
  io::ExportFiles files(output_.directory() / "exports", observation);
  try_writing("an export", [&] {
    for_each_logged(observation.id, [&](const LoggedLine& line) {
      if (is_exported(line)) files.add(line);
    });
  });
  return files;
}

void Products::for_each_logged(const std::string& observation,
                               const std::function<void(const LoggedLine&)>& visit) const {
  io::LineParser parser;
  output_.for_each_candidate(observation, [&](const io::Json& record) {
    if (const LoggedLine* line = parser.parse(io::to_line(record))) visit(*line);
  });
}

void Products::cut_logged(const io::LoggedObservation& observation, const Beams& beams) {
  if (!cutouts_) return;
  std::vector<io::CutoutWriter::Request> requests;
  for_each_logged(observation.id, [&](const LoggedLine& line) {
    const std::shared_ptr<Source>& source = beams.at(observation.place_of(line));
    std::error_code unknown;
    if (line.candidate() && source &&
        !std::filesystem::exists(io::cutout_path(output_.directory(), line.id), unknown))
      requests.push_back(request_for(line, source, observation));
  });
  cutouts_->add(std::move(requests));
}

void Products::make_up(const std::string& observation, const Beams& beams) {
  const std::optional<io::LoggedObservation> logged = io::find_observation(output_.directory(), observation);
  if (!logged) return;
  cut_logged(*logged, beams);
  if (std::optional<io::ExportFiles> files = start_exports(*logged))
    try_writing("an export", [&] { files->finish(); });
}

io::Json Products::status() const {
  io::Json triggers = io::Json::array();
  for (const io::Trigger& trigger : triggers_)
    triggers.push_back({{"program", trigger.program()}, {"runs", trigger.counts()}});
  return {{"cutouts", cutouts_ ? cutouts_->counts() : io::Json::object()}, {"triggers", triggers}};
}

Products::Entry::Entry(Products& products, const io::Json& started)
    : products_(products),
      observation_(io::LoggedObservation::from(started).value()),
      exports_(products.start_exports(observation_)) {
  products.output_.note_running(started);
}

void Products::Entry::cut_from(const Beams& beams) {
  beams_ = beams;
  products_.cut_logged(observation_, beams);
}

Recording* Products::Entry::record(const std::vector<Header>& beams, Index lookback) {
  if (products_.cutouts_) recording_ = std::make_shared<Recording>(beams, lookback, products_.room_);
  return recording_.get();
}

std::optional<io::CutoutWriter::Request> Products::Entry::cutout_for(const LoggedLine& line) {
  if (!products_.cutouts_ || !line.candidate()) return std::nullopt;
  const Index place = observation_.place_of(line);
  if (!recording_)
    return beams_.at(place) ? std::optional(request_for(line, beams_[place], observation_)) : std::nullopt;
  // The first view keeps all while the cut is worked out.
  io::CutoutWriter::Request request = request_for(line, recording_->view(place, 0), observation_);
  request.source = recording_->view(place, request.cut.region.spectra.begin);
  return request;
}

void Products::Entry::add(std::string_view lines) {
  const std::optional<VoEventSettings>& voevents = products_.settings_.voevents;
  std::vector<io::CutoutWriter::Request> requests;
  std::multimap<double, std::string_view, std::greater<>> strongest;
  io::for_each_line(lines, [&](std::string_view text) {
    const LoggedLine* line = parser_.parse(text);
    if (line == nullptr) return;
    if (!products_.triggers_.empty()) strongest.emplace(line->snr, text);
    if (auto request = cutout_for(*line)) requests.push_back(std::move(*request));
    if (exports_ && is_exported(*line)) products_.try_writing("an export", [&] { exports_->add(*line); });
    if (voevents && line->pulse() && voevents->filter.passes(*line)) {
      products_.try_writing("a VOEvent", [&] {
        io::write_voevent(products_.output_.directory(), *voevents, observation_, *line);
      });
    }
  });
  // A trigger's rate limit may let only the first through.
  for (const auto& [snr, text] : strongest) {
    const LoggedLine& line = *parser_.parse(text);
    for (io::Trigger& trigger : products_.triggers_) trigger.offer(line, text);
  }
  if (exports_) products_.try_writing("an export", [&] { exports_->flush(); });

  const std::lock_guard lock(mutex_);
  std::ranges::move(requests, std::back_inserter(early_));
  request_cutouts(recording_ ? recording_->sifted() : kOpenEnded);
}

void Products::Entry::request_cutouts(Index sifted) {
  const auto ready = std::partition(
      early_.begin(), early_.end(),
      [&](const io::CutoutWriter::Request& request) { return request.cut.region.spectra.end > sifted; });
  if (ready == early_.end()) return;
  products_.cutouts_->add({std::move_iterator(ready), std::move_iterator(early_.end())});
  early_.erase(ready, early_.end());
}

void Products::Entry::advance(double seconds, bool written) {
  if (!recording_) return;
  const std::lock_guard lock(mutex_);
  recording_->advance(seconds, written);
  request_cutouts(recording_->sifted());
}

void Products::Entry::finish(io::Status status) {
  request_cutouts(kOpenEnded);
  if (exports_ && status != io::Status::failed)
    products_.try_writing("an export", [&] { exports_->finish(); });
}

}  // namespace beamsift::app
