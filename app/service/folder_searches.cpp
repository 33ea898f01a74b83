#include "app/service/folder_searches.hpp"

#include <spdlog/spdlog.h>

#include "app/service/file_feed.hpp"

namespace beamsift::app {

FolderSearches::FolderSearches(Searcher& searcher, io::OutputFolder& output, const PieceNotes& notes,
                               FolderHost host, bool join)
    : searcher_(searcher),
      output_(output),
      notes_(notes),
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
  Recogniser& recogniser = searcher_.recogniser;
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
  host_.monitored(inputs.name(), nullptr, job, [&](const Job& watched) {
    if (run.size() == 1 || inputs.sources().size() > 1 ||
        !searcher_.recogniser.were_searched_apart(inputs, job.settings)) {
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
  const auto beyond = [&](PieceNotes::Side side, const Piece& piece) {
    return join_ ? notes_.beyond(piece, side, job.settings) : std::vector<Piece>();
  };
  std::ranges::move(beyond(PieceNotes::Side::before, run.front()), std::front_inserter(run));
  if (growing) {
    const Inputs first = run.front().open(job.settings.samples);
    if (first.errors().empty()) {
      FileFeed feed(first, run, queue, std::bind_front(beyond, PieceNotes::Side::after),
                    searcher_.recogniser);
      host_.monitored(feed.name(), &feed, job, [&](const Job& watched) {
        const std::shared_ptr<void> close_at_exit(nullptr, [&](void*) { feed.close({}); });
        feed.start(watched);
        if (!searcher_.search(watched, feed, nullptr, [&] { return feed.observation(); }).at("interrupted"))
          searcher_.recogniser.note_done(feed.observation(), feed.observation().id);
      });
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
