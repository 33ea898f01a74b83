#include "app/folder_searches.hpp"

#include <spdlog/spdlog.h>

#include <boost/algorithm/hex.hpp>
#include <sstream>

#include "io/formats/open.hpp"
#include "io/logs/logged_settings.hpp"
#include "pipeline/cutout/excerpt.hpp"
#include "pipeline/data/joined_source.hpp"

namespace beamsift::app {
namespace {

double unix_seconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Pieces are filed by their recording and their end, in steps that are longer than any slack between two
// pieces.
double step_s(const Header& header) { return std::max(1.0, 2 * header.spectrum_s); }

std::string end_key(const Piece& piece, double end_s) {
  const Header& header = piece.header;
  return "piece " + io::digest(fmt::format(
                        "{} {} {} {:.6f} {} {} {}", header.source, header.beam_number.value_or(-1),
                        fmt::join(piece.beam_numbers, ","), header.first_channel_mhz, header.channels,
                        std::floor(end_s / step_s(header)), piece.files.front().parent_path().string()));
}

// The longest time that one signal can take.
double longest_signal_s(const Header& header, const SearchSettings& settings) {
  if (settings.wants_drift(header)) return settings.drift.window_s;
  const PulseSettings& pulse = settings.pulse;
  const auto [low_mhz, high_mhz] =
      std::minmax({header.first_channel_mhz, header.frequency_mhz(static_cast<double>(header.channels - 1))});
  return dispersion_delay_s(pulse.dispersion_constant, pulse.dm_max, low_mhz, high_mhz) + pulse.max_width_s;
}

}  // namespace

FolderSearches::FolderSearches(Searcher& searcher, io::OutputFolder& output, FolderHost host, bool join)
    : searcher_(searcher),
      output_(output),
      host_(std::move(host)),
      join_(join),
      journal_(output.directory()) {
  threads_.push_back({nullptr, std::async(std::launch::async, [this] {
                        while (std::optional<std::vector<Piece>> run = whole_.pop()) {
                          PieceQueue queue(kOpenEnded);
                          for (Piece& piece : *run) queue.push(std::move(piece));
                          queue.close();
                          search_run(queue, false);
                        }
                      })});
}

void FolderSearches::note_arrival(const Piece& piece) {
  std::string note = std::to_string(unix_seconds());
  for (const std::filesystem::path& file : piece.files) note += ' ' + boost::algorithm::hex(file.string());
  output_.remember(end_key(piece, piece.header.start_mjd * kDaySeconds + piece.header.duration_s()), note);
}

std::optional<FolderSearches::Earlier> FolderSearches::before(const Piece& piece,
                                                              const SampleSettings& settings) const {
  if (!join_ || piece.header.channels == 0) return std::nullopt;
  for (const int steps : {0, -1, 1}) {
    const double end_s = piece.header.start_mjd * kDaySeconds + steps * step_s(piece.header);
    std::istringstream note(output_.recall(end_key(piece, end_s)).value_or(""));
    double came_s = 0;
    if (!(note >> came_s)) continue;
    Piece earlier{.beam_numbers = piece.beam_numbers};
    for (std::string file; note >> file;) earlier.files.emplace_back(boost::algorithm::unhex(file));
    const std::optional<Header> header = io::peek_header(earlier.files.front(), settings);
    if (!header || header->start_mjd >= piece.header.start_mjd || !continues(*header, piece.header)) continue;
    earlier.header = *header;
    return Earlier{std::move(earlier), unix_seconds() - came_s};
  }
  return std::nullopt;
}

void FolderSearches::search_whole(std::vector<Piece> run) { whole_.push(std::move(run)); }

std::shared_ptr<PieceQueue> FolderSearches::search_growing() {
  auto queue = std::make_shared<PieceQueue>(kOpenEnded);
  threads_.push_back({queue, std::async(std::launch::async, [this, queue] { search_run(*queue, true); })});
  return queue;
}

bool FolderSearches::is_logged(const Piece& piece, const Job& job) {
  if (piece.header.channels == 0) return false;
  const auto in_old_group = [&](const std::filesystem::path& file) {
    const std::optional<std::string> id = journal_.observation_with(file);
    return id && output_.ending_of(*id);
  };
  const Inputs inputs = piece.open(job.settings.samples);
  if (inputs.empty()) return false;
  Recogniser& recogniser = searcher_.recogniser();
  io::Observation observation = inputs.observation(job.settings);
  const auto logged_as = [&](const std::string& id) {
    spdlog::info("{}: already in the log, as observation {}", inputs.name(), id);
    recogniser.note_done(observation, id);
    return true;
  };
  if (const std::optional<std::string> id = recogniser.id_by_status(inputs, observation))
    return logged_as(*id);
  if (std::ranges::all_of(piece.files, in_old_group))
    return logged_as(*journal_.observation_with(piece.files.front()));
  recogniser.read_content(inputs, observation, job);
  std::map<std::string, io::Json> records;
  for (Index input = 0; input < std::ssize(piece.files); ++input) {
    std::optional<io::Json> record = recogniser.record_with(observation, input, true);
    if (!record) return false;
    records.try_emplace(record->at("observation"), *record);
  }
  for (const auto& [id, record] : records) recogniser.note_places(observation, record);
  return logged_as(records.begin()->first);
}

void FolderSearches::add_lead_in(std::deque<Piece>& run, const SearchSettings& settings) const {
  const Header first = run.front().header;
  while (-seconds_into(first, run.front().header.start_mjd) < longest_signal_s(first, settings)) {
    std::optional<Earlier> earlier = before(run.front(), settings.samples);
    if (!earlier) return;
    run.push_front(std::move(earlier->piece));
  }
}

void FolderSearches::search_all(const std::deque<Piece>& run, const Job& job) {
  Paths files;
  for (const Piece& piece : run) files.insert(files.end(), piece.files.begin(), piece.files.end());
  const Inputs inputs(files, job.settings.samples, std::ssize(run.front().files), run.front().grouping());
  host_.monitored(inputs.name(), nullptr, job, [&](const Job& watched) {
    if (run.size() == 1 || inputs.sources().size() > 1 ||
        !searcher_.recogniser().were_searched_apart(inputs, job.settings)) {
      searcher_.search(watched, inputs);
      return;
    }
    for (const Piece& piece : run) searcher_.search(watched, piece.open(job.settings.samples));
  });
}

void FolderSearches::search_run(PieceQueue& queue, bool growing) try {
  std::deque<Piece> run;
  Job job;
  while (run.empty()) {
    std::optional<Piece> piece = queue.pop();
    job = host_.next_job();
    job.join = join_;
    if (!piece || job.stop.stop_requested()) return;
    host_.monitored(piece->files.front().string(), nullptr, job, [&](const Job& watched) {
      if (!is_logged(*piece, watched)) run.push_back(std::move(*piece));
    });
  }
  add_lead_in(run, job.settings);
  if (growing) {
    const Inputs first = run.front().open(job.settings.samples);
    if (first.errors().empty()) {
      FileFeed feed(first, run, queue, searcher_.recogniser());
      host_.monitored(feed.name(), &feed, job, [&](const Job& watched) { searcher_.search(watched, feed); });
      return;
    }
  }
  while (std::optional<Piece> piece = queue.pop()) run.push_back(std::move(*piece));
  if (!job.stop.stop_requested()) search_all(run, job);
} catch (const StoppedEarly&) {
  return;
}

void FolderSearches::check() {
  for (auto thread = threads_.begin(); thread != threads_.end();) {
    if (thread->done.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      ++thread;
      continue;
    }
    std::future<void> done = std::move(thread->done);
    thread = threads_.erase(thread);
    done.get();
  }
}

void FolderSearches::close() {
  whole_.abort();
  for (const Thread& thread : threads_) {
    if (thread.queue) thread.queue->abort();
  }
  for (const Thread& thread : threads_) thread.done.wait();
}

void FolderSearches::finish() {
  close();
  check();
}

}  // namespace beamsift::app
