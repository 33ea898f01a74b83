#include "app/products.hpp"

#include "io/products/voevent.hpp"
#include "pipeline/graph/memory_plan.hpp"

namespace beamsift::app {
namespace {

bool is_exported(const LoggedLine& line) {
  static const LineFilter tones = LineFilter().or_verdicts(io::kDatVerdicts);
  static const LineFilter pulses = LineFilter().or_verdicts(io::kCandVerdicts);
  return (line.pulse() ? pulses : tones).passes(line);
}

}  // namespace

Products::Products(const io::OutputFolder& output, ProductSettings settings, Index threads)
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
  } catch (const std::system_error& error) {
    files_.add("failed", fmt::format("{} could not be written: {}", what, error.what()));
  }
}

std::optional<io::ExportFiles> Products::start_exports(const io::LoggedObservation& observation) {
  if (!(observation.pulse() ? settings_.cand : settings_.dat)) return std::nullopt;
  io::ExportFiles files(output_.directory() / "exports", observation);
  io::LineParser parser;
  try_writing("an export", [&] {
    output_.for_each_candidate(observation.id, [&](const io::Json& record) {
      const LoggedLine* line = parser.parse(io::to_line(record));
      if (line != nullptr && is_exported(*line)) files.add(*line);
    });
  });
  return files;
}

void Products::export_again(const std::string& observation) {
  if (!settings_.dat && !settings_.cand) return;
  const std::optional<io::LoggedObservation> logged = io::find_observation(output_.directory(), observation);
  if (std::optional<io::ExportFiles> files = logged ? start_exports(*logged) : std::nullopt)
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
  products.try_writing("the record of a running observation", [&] {
    io::write_file(io::running_path(products.output_.directory(), observation_.id), io::to_line(started));
  });
}

Products::Entry::~Entry() {
  std::error_code absent;
  if (finished_ && std::uncaught_exceptions() == 0)
    std::filesystem::remove(io::running_path(products_.output_.directory(), observation_.id), absent);
}

Recording* Products::Entry::record(const std::vector<Header>& beams, Index lookback) {
  if (products_.cutouts_) recording_ = std::make_shared<Recording>(beams, lookback, products_.room_);
  return recording_.get();
}

std::optional<io::CutoutWriter::Request> Products::Entry::cutout_for(const LoggedLine& line) {
  if (!products_.cutouts_ || !line.candidate()) return std::nullopt;
  const Index place = observation_.place_of(line);
  // The first view keeps all while the cut is worked out.
  std::shared_ptr<Source> source = recording_ ? recording_->view(place, 0) : beams_.at(place);
  if (!source) return std::nullopt;
  const Cut cut = cut_around(line, source->header(), observation_.dispersion_constant);
  if (recording_) source = recording_->view(place, cut.region.spectra.begin);
  return io::CutoutWriter::Request{line.id, line.snr, std::move(source), cut};
}

void Products::Entry::add(std::string_view lines) {
  const std::optional<VoEventSettings>& voevents = products_.settings_.voevents;
  std::vector<io::CutoutWriter::Request> requests;
  std::multimap<double, std::string_view, std::greater<>> strongest;
  for (std::size_t end = 0; (end = lines.find('\n')) != std::string_view::npos;
       lines.remove_prefix(end + 1)) {
    const LoggedLine* line = parser_.parse(lines.substr(0, end));
    if (line == nullptr) continue;
    if (!products_.triggers_.empty()) strongest.emplace(line->snr, lines.substr(0, end));
    if (auto request = cutout_for(*line)) requests.push_back(std::move(*request));
    if (exports_ && is_exported(*line)) products_.try_writing("an export", [&] { exports_->add(*line); });
    if (voevents && line->pulse() && voevents->filter.passes(*line)) {
      products_.try_writing("a VOEvent", [&] {
        io::write_voevent(products_.output_.directory(), *voevents, observation_, *line);
      });
    }
  }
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
  const auto ready = std::ranges::partition(early_, [&](const io::CutoutWriter::Request& request) {
    return request.cut.region.spectra.end > sifted;
  });
  if (ready.empty()) return;
  products_.cutouts_->add({std::move_iterator(ready.begin()), std::move_iterator(ready.end())});
  early_.erase(ready.begin(), ready.end());
}

void Products::Entry::advance(double seconds, bool written) {
  if (!recording_) return;
  const std::lock_guard lock(mutex_);
  recording_->advance(seconds, written);
  request_cutouts(recording_->sifted());
}

void Products::Entry::finish() {
  request_cutouts(kOpenEnded);
  if (exports_) products_.try_writing("an export", [&] { exports_->finish(); });
  finished_ = true;
}

}  // namespace beamsift::app
