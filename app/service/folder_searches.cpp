#include "app/service/folder_searches.hpp"

#include <spdlog/spdlog.h>

#include "app/service/file_feed.hpp"

namespace beamsift::app {

FolderSearches::FolderSearches(FolderContext context) : context_(std::move(context)) {
  const auto take_turns = [this] {
    while (std::optional<std::vector<Piece>> run = whole_.pop()) {
      PieceQueue queue(kOpenEnded);
      for (Piece& piece : *run) queue.push(std::move(piece));
      queue.close();
      search_run(queue, false);
    }
  };
  threads_.push_back({nullptr, std::async(std::launch::async, take_turns)});
}

std::shared_ptr<PieceQueue> FolderSearches::search_growing() {
  auto queue = std::make_shared<PieceQueue>(kOpenEnded);
  threads_.push_back({queue, std::async(std::launch::async, [this, queue] { search_run(*queue, true); })});
  return queue;
}

bool FolderSearches::is_logged(const Piece& piece, const Job& job) {
  if (piece.header.channels == 0) return false;
  const auto in_old_group = [&](const std::filesystem::path& file) {
    const std::optional<std::string> id = journal_.observation_with(file);
    return id && context_.output.final_status_of(*id);
  };
  const Inputs inputs = piece.open(job.settings.samples);
  if (inputs.empty()) return false;
  Recogniser& recogniser = context_.searcher.recogniser;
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

void FolderSearches::search_all(const std::deque<Piece>& run, const Job& job) {
  Paths files;
  for (const Piece& piece : run) files.insert(files.end(), piece.files.begin(), piece.files.end());
  const Inputs inputs(files, job.settings.samples, std::ssize(run.front().files), run.front().grouping());
  const Monitor::Task task(context_.input, inputs.name());
  if (run.size() > 1 && inputs.sources().size() <= 1 &&
      context_.searcher.recogniser.were_searched_apart(inputs, job.settings)) {
    for (const Piece& piece : run)
      context_.searcher.search(task.watch(job), piece.open(job.settings.samples));
  } else {
    context_.searcher.search(task.watch(job), inputs);
  }
}

void FolderSearches::search_run(PieceQueue& queue, bool growing) try {
  std::deque<Piece> run;
  Job job;
  // The run starts at the first piece that the log does not have.
  while (run.empty()) {
    std::optional<Piece> piece = queue.pop();
    job = context_.next_job();
    job.join = context_.join;
    if (!piece || job.stop.stop_requested()) return;
    const Monitor::Task task(context_.input, piece->files.front().string());
    if (!is_logged(*piece, task.watch(job))) run.push_back(std::move(*piece));
  }
  const auto beyond = [&](PieceNotes::Side side, const Piece& piece) {
    return context_.join ? context_.notes.beyond(piece, side, job.settings) : std::vector<Piece>();
  };
  std::ranges::move(beyond(PieceNotes::Side::before, run.front()), std::front_inserter(run));
  // A growing run is searched as a stream. If a file of its first piece cannot be opened, the run is
  // searched only once it is whole.
  if (growing) {
    const Inputs first = run.front().open(job.settings.samples);
    if (first.errors().empty()) {
      FileFeed feed(first, run, queue, std::bind_front(beyond, PieceNotes::Side::after),
                    context_.searcher.recogniser);
      const Monitor::Task task(context_.input, feed.name(), &feed);
      const Job watched = task.watch(job);
      const std::shared_ptr<void> close_at_exit(nullptr, [&](void*) { feed.close({}); });
      feed.start(watched);
      if (!context_.searcher.search(watched, feed, nullptr, [&] { return feed.observation(); })
               .at("interrupted"))
        context_.searcher.recogniser.note_done(feed.observation(), feed.observation().id);
      return;
    }
  }
  while (std::optional<Piece> piece = queue.pop()) run.push_back(std::move(*piece));
  std::ranges::move(beyond(PieceNotes::Side::after, run.back()), std::back_inserter(run));
  if (!job.stop.stop_requested()) search_all(run, job);
} catch (const StoppedEarly&) {
  return;
}

void FolderSearches::check() {
  threads_.remove_if([](const Thread& thread) {
    const bool ended = thread.done.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    if (ended) thread.done.get();
    return ended;
  });
}

void FolderSearches::close() {
  whole_.abort();
  for (const Thread& thread : threads_) {
    if (thread.queue) thread.queue->abort();
  }
  for (const Thread& thread : threads_) thread.done.wait();
}

}  // namespace beamsift::app
