#include "app/output/products.hpp"

#include "io/products/candidate_mask.hpp"
#include "pipeline/graph/memory_plan.hpp"

namespace beamsift::app {
namespace {

io::CutoutWriter::Request request_for(const std::string& id, const Candidate& candidate, double priority,
                                      const std::shared_ptr<Source>& source,
                                      const io::LoggedObservation& observation) {
  const Header& header = source->header();
  const Cut cut = candidate.kind->cutout_region(candidate, header, observation.settings);
  const Header band{.first_channel_mhz = header.frequency_mhz(static_cast<double>(cut.region.channels.begin)),
                    .channels = cut.region.channels.size()};
  return {id, {priority, candidate.mjd}, source, cut, io::candidate_mask(observation, candidate, band)};
}

}  // namespace

Products::Products(io::OutputFolder& output, ProductSettings settings, Index threads)
    : output_(output),
      settings_(std::move(settings)),
      room_bytes_(settings_.cutout_buffer_bytes > 0 ? settings_.cutout_buffer_bytes : machine_bytes() / 8),
      room_(std::make_shared<std::atomic<Index>>(room_bytes_)),
      repeats_(output.directory(), &output),
      exports_(output, settings_, repeats_) {
  for (const TriggerSettings& trigger : settings_.triggers) triggers_.emplace_back(trigger);
  if (settings_.voevents) voevents_.emplace(output.directory(), *settings_.voevents, repeats_);
  if (settings_.cutout_bytes > 0)
    cutouts_.emplace(output, settings_.cutout_bytes, std::clamp<Index>(threads / 2, 1, 8));
  seticore_.emplace(output, settings_, cutouts_ ? &*cutouts_ : nullptr, threads);
  if (!voevents_ && settings_.exports.empty()) return;
  // Once a second, this thread writes what a fault has prevented.
  retrier_ = std::jthread([this](const std::stop_token& stop) {
    while (io::sleep_unless_stopped(stop, std::chrono::seconds(1))) {
      if (voevents_) voevents_->catch_up();
      exports_.catch_up();
    }
    exports_.catch_up();
  });
}

void Products::reserve_recording(const std::string& input, const SpeadLayout& layout, Index spectra,
                                 Index inputs) {
  if (!cutouts_) return;
  reserved_[input] = std::make_shared<SlabStore>(layout.header(0, 0), layout.beams, room_);
  reserved_[input]->stock_up(spectra, room_bytes_ / inputs);
}

std::optional<std::string> Products::fault() const {
  std::optional<std::string> fault = voevents_ ? voevents_->fault() : std::nullopt;
  if (!fault) fault = exports_.fault();
  return fault ? fault : seticore_->fault();
}

bool Products::failed() const {
  seticore_->wait();
  return fault().has_value();
}

// A signal has one cut-out. A pulse's is named after its first candidate, which is the one that is listed,
// and is made again if the data had ended within the pulse's dispersion delay. The windows of a tone's twins
// may differ, so a tone's cut-out has its own candidate's id.
std::optional<std::string> Products::cutout_id(const Signal& signal, bool just_logged) {
  // A twin's cut-out is made again if this much more of the track was measured. It is more than a change of
  // masks alone is likely to add, and is a judgement.
  constexpr double kMoreOfTrack = 0.1;
  const Candidate& candidate = signal.candidate;
  if (!cutouts_ || !candidate.is_candidate()) return std::nullopt;
  const auto has_cutout = [&](const Candidate& any) {
    std::error_code unknown;
    return cutouts_->is_making(any.id) ||
           std::filesystem::exists(io::cutout_path(output_.directory(), any.id), unknown);
  };
  if (has_cutout(candidate)) return std::nullopt;
  const bool one_window = candidate.kind->window_s(candidate) == 0;
  std::string id = candidate.id;
  for (const io::Repeats::Twin& twin : signal.twins) {
    if (twin.shifted || !twin.candidate.is_candidate()) continue;
    if (has_cutout(twin.candidate)) {
      const bool better =
          one_window && candidate.valid_fraction > twin.candidate.valid_fraction + kMoreOfTrack;
      return just_logged && better ? std::optional(twin.candidate.id) : std::nullopt;
    }
    if (one_window && twin.earlier && id == candidate.id) id = twin.candidate.id;
  }
  return id;
}

void Products::cut_logged(const io::LoggedObservation& observation, const Beams& beams) {
  if (!cutouts_) return;
  std::vector<io::CutoutWriter::Request> requests;
  io::GroupTurns turns;
  output_.for_each_candidate(observation.id, [&](const Candidate& candidate) {
    if (!candidate.is_candidate()) return;
    const double priority = turns.priority(candidate);
    const std::shared_ptr<Source>& source = beams.at(observation.beam_index_of(candidate));
    if (const auto id = cutout_id(repeats_.signal_of(candidate), false); id && source)
      requests.push_back(request_for(*id, candidate, priority, source, observation));
  });
  cutouts_->add(std::move(requests));
}

void Products::make_up(const std::string& observation, const Beams& beams) {
  const std::optional<io::LoggedObservation> logged = io::find_observation(output_.directory(), observation);
  if (!logged) return;
  cut_logged(*logged, beams);
  exports_.rewrite(*logged);
  seticore_->add(*logged, beams);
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
      exports_(products.exports_, observation_) {}

void Products::Entry::cut_from(const Beams& beams) {
  beams_ = beams;
  products_.cut_logged(observation_, beams);
}

Recording* Products::Entry::record(const io::Feed& feed, Index lookback) {
  if (!products_.cutouts_) return nullptr;
  const auto reserved = products_.reserved_.find(feed.name());
  recording_ = std::make_shared<Recording>(
      feed.headers(), lookback,
      reserved != products_.reserved_.end()
          ? reserved->second
          : std::make_shared<SlabStore>(feed.headers().front(), feed.beams(), products_.room_));
  return recording_.get();
}

std::optional<io::CutoutWriter::Request> Products::Entry::cutout_for(const Signal& signal, double priority) {
  const std::optional<std::string> id = products_.cutout_id(signal, true);
  const Index beam = observation_.beam_index_of(signal.candidate);
  if (!id || (!recording_ && !beams_.at(beam))) return std::nullopt;
  // A view from spectrum 0 keeps all of a stream's recording while the cut is worked out.
  const std::shared_ptr<Source> source = recording_ ? recording_->view(beam, 0) : beams_[beam];
  io::CutoutWriter::Request request = request_for(*id, signal.candidate, priority, source, observation_);
  if (recording_) request.source = recording_->view(beam, request.cut.region.spectra.begin);
  return request;
}

std::set<std::string> Products::Entry::add(std::span<const io::LoggedCandidate> candidates) {
  std::set<std::string> news;
  std::vector<io::CutoutWriter::Request> requests;
  std::multimap<double, std::pair<Signal, std::string_view>, std::greater<>> strongest;
  for (const auto& [candidate, text] : candidates) {
    const Signal signal = products_.repeats_.signal_of(candidate);
    if (signal.is_shown()) news.insert(candidate.id);
    const double priority = (candidate.is_candidate() ? turns_ : other_turns_).priority(candidate);
    if (!products_.triggers_.empty()) strongest.emplace(priority, std::pair(signal, std::string_view(text)));
    if (auto request = cutout_for(signal, priority)) requests.push_back(std::move(*request));
    exports_.add(signal);
    if (products_.voevents_) products_.voevents_->offer(observation_, signal);
  }
  // Each group's strongest goes first, since a trigger's rate limit may let only the first few through.
  for (const auto& [priority, offer] : strongest) {
    for (io::Trigger& trigger : products_.triggers_) trigger.offer(offer.first, offer.second);
  }
  exports_.flush();

  const std::lock_guard lock(mutex_);
  std::ranges::move(requests, std::back_inserter(early_));
  request_cutouts(recording_ ? recording_->sifted() : kOpenEnded);
  return news;
}

void Products::Entry::request_cutouts(Index sifted) {
  const auto ready = std::partition(
      early_.begin(), early_.end(),
      [&](const io::CutoutWriter::Request& request) { return request.cut.region.spectra.end > sifted; });
  if (ready == early_.end()) return;
  products_.cutouts_->add({std::move_iterator(ready), std::move_iterator(early_.end())});
  early_.erase(ready, early_.end());
}

void Products::Entry::advance(double seconds, const std::function<bool()>& all_written) {
  if (!recording_) return;
  const std::lock_guard lock(mutex_);
  recording_->advance(seconds, all_written());
  request_cutouts(recording_->sifted());
}

void Products::Entry::finish(io::Status status) {
  request_cutouts(kOpenEnded);
  if (status == io::Status::failed) return;
  exports_.finish();
  products_.seticore_->add(observation_, beams_);
}

}  // namespace beamsift::app
