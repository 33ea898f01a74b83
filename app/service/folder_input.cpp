#include "app/service/folder_input.hpp"

#include <spdlog/spdlog.h>

#include "io/formats/open.hpp"
#include "io/sources/file_order.hpp"
#include "io/sources/joined_source.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

constexpr double kPollPeriodS = 0.2;
// The longest wait for a file that may never come, or that may be something else.
constexpr double kLongestWaitS = 600;
// Files that are all there within this time, and twice `wait_s`, are searched as `search` would. Later ones
// would keep the first one's alerts waiting.
constexpr double kGatheringS = 2;
// A recorder's files come at about equal times. Its run ends after this many of the longest.
constexpr double kPausesToEnd = 1.5;

// So that find_runs() pairs only pieces that have the same beams.
NamedHeader named(const Piece& piece) {
  NamedHeader file{piece.files.front(), piece.header};
  file.header->source += fmt::format("|{}", fmt::join(piece.beam_numbers, " "));
  return file;
}

bool adjoin(const Header& first, Header next) {
  // Any beam's next file shows that more is coming.
  if (declares_beams(first)) {
    next.beam_number = first.beam_number;
    next.ra_deg = first.ra_deg;
    next.dec_deg = first.dec_deg;
  }
  return continues(first, next);
}

}  // namespace

FolderInput::FolderInput(const WatchSettings& settings, bool join, io::OutputFolder& output,
                         Searcher& searcher)
    : folder_(settings.directory, settings.settle_s),
      wait_s_(settings.wait_s),
      join_(join),
      output_(output),
      searcher_(searcher),
      notes_(output),
      beams_(settings.wait_s) {
  std::error_code error;
  std::filesystem::create_directories(settings.directory, error);
  if (!error) return;
  const std::string message =
      fmt::format("{}: cannot watch it: {}", settings.directory.string(), error.message());
  constexpr std::array kPassing{ENOSPC, EDQUOT, ENOMEM, EMFILE, ENFILE, EIO, ESTALE};
  if (std::ranges::count(kPassing, error.value()) > 0) throw std::runtime_error(message);
  throw UsageError(message);
}

std::optional<std::string> FolderInput::fault() const {
  const std::lock_guard lock(fault_mutex_);
  return fault_;
}

void FolderInput::run(const FolderHost& host, Activity& activity) {
  // A fault here must end the searches too, before the daemon hears of it.
  std::stop_source own_stop;
  const std::stop_callback pass_on(host.next_job().stop, [&] { own_stop.request_stop(); });
  const auto next_job = [&] {
    Job job = host.next_job();
    job.stop = own_stop.get_token();
    return job;
  };
  FolderSearches searches(searcher_, output_, notes_, {next_job, host.monitored}, join_);
  const std::shared_ptr<void> stop_at_exit(nullptr, [&](void*) { own_stop.request_stop(); });
  std::mutex mutex;
  std::unique_lock lock(mutex);
  for (std::condition_variable_any pause; !own_stop.stop_requested(); pause.wait_for(
           lock, own_stop.get_token(), std::chrono::duration<double>(kPollPeriodS), [] { return false; })) {
    poll(searches, next_job(), activity);
    searches.check();
    activity.step();
  }
  activity.waiting([&] { searches.finish(); });
}

FolderInput::Coming FolderInput::look_ahead(const SampleSettings& settings) const {
  Coming coming;
  for (const std::filesystem::path& path : folder_.unfinished()) {
    const io::UnfinishedFile file = io::peek_unfinished(path, settings);
    if (file.header) coming.headers.push_back(*file.header);
    coming.unknown |= file.may_be_input && !file.header;
  }
  return coming;
}

void FolderInput::poll(FolderSearches& searches, const Job& job, Activity& activity) {
  now_s_ += kPollPeriodS;
  const SampleSettings& settings = job.settings.samples;
  const std::vector<std::filesystem::path> files = folder_.poll(time_now());
  {
    const std::lock_guard lock(fault_mutex_);
    fault_ = folder_.fault();
  }
  Index done = 0;
  for (const std::filesystem::path& file : files) {
    if (job.stop.stop_requested()) return;
    activity.step();
    if (searcher_.recogniser.is_done(file, job.settings)) {
      ++done;
    } else if (const std::optional<Header> header = io::peek_header(file, settings);
               header && declares_beams(*header)) {
      beams_.add(*header, file, now_s_);
    } else {
      add_piece({{file}, header.value_or(Header{}), {}}, searches);
    }
  }
  if (done > 0) spdlog::info("{} watched file(s) are already in the log", done);
  if (beams_.empty() && waiting_.empty() && growing_.empty()) return;

  const Coming coming = look_ahead(settings);
  const auto awaits = [&](const auto& group) {
    const auto is_fellow = [&](const Header& header) {
      return are_fellow_beams(group.headers.front(), header) &&
             std::ranges::count(group.headers, header.beam_number, &Header::beam_number) == 0;
    };
    return std::ranges::any_of(coming.headers, is_fellow) ||
           (coming.unknown && now_s_ - group.since < kLongestWaitS);
  };
  for (auto& group : beams_.take_ready(now_s_, awaits)) {
    Piece piece{std::move(group.members), group.headers.front(), {}};
    for (const Header& header : group.headers) piece.beam_numbers.push_back(*header.beam_number);
    add_piece(std::move(piece), searches);
  }
  start_runs(coming, searches, settings);
}

void FolderInput::add_piece(Piece piece, FolderSearches& searches) {
  if (!join_ || piece.header.channels == 0) return searches.search_whole({std::move(piece)});
  notes_.add(piece);
  waiting_.push_back({std::move(piece), now_s_});
}

void FolderInput::start_runs(const Coming& coming, FolderSearches& searches, const SampleSettings& settings) {
  // The last piece of each growing run comes first.
  const Index growing = std::ssize(growing_);
  std::vector<NamedHeader> pieces;
  for (const Growing& run : growing_) pieces.push_back(named(run.last.piece));
  for (const Waiting& waiting : waiting_) pieces.push_back(named(waiting.piece));

  const std::vector<Waiting> waited = std::exchange(waiting_, {});
  for (const std::vector<Index>& places : find_runs(pieces)) {
    std::vector<Waiting> run;
    Growing* continued = nullptr;
    for (const Index place : places) {
      if (place < growing) {
        continued = &growing_[place];
      } else if (const Waiting& next = waited[place - growing];
                 continued != nullptr && continued->queue->push(next.piece)) {
        continued->longest_pause_s =
            std::max(continued->longest_pause_s, next.since_s - continued->last.since_s);
        continued->last = next;
      } else {
        run.push_back(next);
      }
    }
    if (!run.empty() && !start_run(run, coming, searches, settings))
      waiting_.insert(waiting_.end(), run.begin(), run.end());
  }

  std::erase_if(growing_, [&](const Growing& run) {
    const double pause_s = now_s_ - run.last.since_s;
    const auto follows = [&](const Header& header) { return adjoin(run.last.piece.header, header); };
    // Its next piece may be waiting for a beam.
    const bool expected = std::ranges::any_of(coming.headers, follows) || beams_.any(follows);
    const bool ended =
        !expected && pause_s > wait_s_ + std::min(kPausesToEnd * run.longest_pause_s, kLongestWaitS);
    if (ended) run.queue->close();
    return ended;
  });
}

bool FolderInput::start_run(const std::vector<Waiting>& run, const Coming& coming, FolderSearches& searches,
                            const SampleSettings& settings) {
  const auto [oldest, newest] = std::ranges::minmax_element(run, {}, &Waiting::since_s);
  const Header& first = run.front().piece.header;
  const auto follows = [&](const Header& header) { return adjoin(run.back().piece.header, header); };
  const bool expected = std::ranges::any_of(coming.headers, follows) || beams_.any(follows);
  const bool more = wait_s_ > 0 && (expected || now_s_ - newest->since_s < wait_s_);
  // A piece that comes after its run has ended shows how far apart they come.
  const std::optional<PieceNotes::Neighbour> earlier =
      more && !expected ? std::nullopt
                        : notes_.next_to(run.front().piece, PieceNotes::Side::before, settings);
  const double late_s = earlier && earlier->seconds_ago < kLongestWaitS ? earlier->seconds_ago : 0;
  const bool may_grow = wait_s_ > 0 && first.reference_dm == 0;
  if (may_grow && (late_s > 0 || (more && now_s_ - oldest->since_s >= 2 * wait_s_ + kGatheringS))) {
    const double pause_s =
        (newest->since_s - oldest->since_s) / std::max(1.0, static_cast<double>(run.size()) - 1);
    growing_.push_back({searches.search_growing(), run.back(), std::max(late_s, pause_s)});
    for (const Waiting& waiting : run) growing_.back().queue->push(waiting.piece);
    return true;
  }
  if (more) return false;
  std::vector<Piece> pieces;
  for (const Waiting& waiting : run) {
    pieces.push_back(waiting.piece);
    if (&waiting == &run.back() ||
        std::ssize(pieces) * std::ssize(waiting.piece.files) >= most_joined_files())
      searches.search_whole(std::exchange(pieces, {}));
  }
  return true;
}

}  // namespace beamsift::app
