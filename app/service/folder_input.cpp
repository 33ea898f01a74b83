#include "app/service/folder_input.hpp"

#include <spdlog/spdlog.h>

#include "io/formats/open.hpp"
#include "io/sources/file_order.hpp"
#include "io/sources/joined_source.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

// These four values are judgements, and not measurements.
//
// A shorter period would notice a file sooner, and cost more of a core while the folder is idle.
constexpr double kPollPeriodS = 0.2;
// The longest wait for a file that may never come, or that may turn out to be something else.
constexpr double kLongestWaitS = 600;
// If all of a run's files come within this time plus twice `wait_s`, they are searched together, as
// `beamsift search` would search them. A slower run is searched as it grows, so that its alerts do not wait.
constexpr double kGatheringS = 2;
// A recorder's files come at about equal intervals. A growing run ends after `wait_s` plus this multiple of
// its longest pause so far. A larger value would split fewer runs, and delay the end of every run.
constexpr double kPausesToEnd = 1.5;

// Describes a piece for find_runs(). The beams' numbers go into the source name, so that only pieces with the
// same beams continue each other.
NamedHeader named(const Piece& piece) {
  NamedHeader file{piece.files.front(), piece.header};
  file.header->source += fmt::format("|{}", fmt::join(piece.beam_numbers, " "));
  return file;
}

}  // namespace

FolderInput::FolderInput(const WatchSettings& settings, FolderContext context)
    : folder_(settings.directory, settings.settle_s),
      wait_s_(settings.wait_s),
      context_(std::move(context)),
      beams_(settings.wait_s),
      recordings_(settings.wait_s, kLongestWaitS, context_.join) {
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

void FolderInput::run() {
  const Monitor::Task polling(context_.input);
  Activity& activity = polling.activity();
  // The folder's jobs have a stop of their own, because a fault here must end them before it is thrown.
  std::stop_source own_stop;
  const std::stop_callback pass_on(context_.next_job().stop, [&] { own_stop.request_stop(); });
  FolderContext own = context_;
  own.next_job = [&] {
    Job job = context_.next_job();
    job.stop = own_stop.get_token();
    return job;
  };
  FolderSearches searches(own);
  const std::shared_ptr<void> stop_at_exit(nullptr, [&](void*) { own_stop.request_stop(); });
  std::mutex mutex;
  std::unique_lock lock(mutex);
  for (std::condition_variable_any pause; !own_stop.stop_requested(); pause.wait_for(
           lock, own_stop.get_token(), std::chrono::duration<double>(kPollPeriodS), [] { return false; })) {
    poll(searches, own.next_job(), activity);
    searches.check();
    activity.step();
  }
  activity.waiting([&] { searches.close(); });
  searches.check();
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

bool FolderInput::expects_more(const Piece& last, const Coming& coming) const {
  const auto follows = [&first = last.header](Header next) {
    // The next file of any beam shows that more is coming.
    if (declares_beams(first)) {
      next.beam_number = first.beam_number;
      next.ra_deg = first.ra_deg;
      next.dec_deg = first.dec_deg;
    }
    return continues(first, next);
  };
  return std::ranges::any_of(coming.headers, follows) || beams_.any(follows);
}

void FolderInput::poll(FolderSearches& searches, const Job& job, Activity& activity) {
  now_s_ += kPollPeriodS;
  const SampleSettings& settings = job.settings.samples;
  const std::vector<std::filesystem::path> files = folder_.poll(time_now());
  {
    const std::lock_guard lock(fault_mutex_);
    fault_ = folder_.fault();
  }
  const auto is_done = [&](const std::filesystem::path& file) {
    return context_.searcher.recogniser.is_done(file, job.settings);
  };
  Index done = 0;
  for (const std::filesystem::path& file : files) {
    if (job.stop.stop_requested()) return;
    activity.step();
    if (recordings_.add(file, now_s_)) continue;
    if (is_done(file)) {
      ++done;
    } else if (const std::optional<Header> header = io::peek_header(file, settings);
               header && declares_beams(*header)) {
      beams_.add(*header, file, now_s_);
    } else {
      add_piece({{file}, header.value_or(Header{}), {}}, searches);
    }
  }
  for (const auto& [raw, recipe] : recordings_.take_ready(now_s_, folder_, settings.voltages)) {
    if (std::ranges::all_of(raw, is_done) && (!recipe || is_done(*recipe))) {
      done += std::ssize(raw);
    } else {
      searches.search_whole({Piece{raw}});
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
  if (!context_.join || piece.header.channels == 0) return searches.search_whole({std::move(piece)});
  context_.notes.add(piece);
  waiting_.push_back({std::move(piece), now_s_});
}

void FolderInput::start_runs(const Coming& coming, FolderSearches& searches, const SampleSettings& settings) {
  // The list starts with the last piece of each growing run, so a place under `growing` names such a run.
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
    const bool ended = !expects_more(run.last.piece, coming) &&
                       pause_s > wait_s_ + std::min(kPausesToEnd * run.longest_pause_s, kLongestWaitS);
    if (ended) run.queue->close();
    return ended;
  });
}

bool FolderInput::start_run(const std::vector<Waiting>& run, const Coming& coming, FolderSearches& searches,
                            const SampleSettings& settings) {
  const auto [oldest, newest] = std::ranges::minmax_element(run, {}, &Waiting::since_s);
  const bool expected = expects_more(run.back().piece, coming);
  const bool more = wait_s_ > 0 && (expected || now_s_ - newest->since_s < wait_s_);
  // If this run continues a piece whose own run has ended, the time between the two shows how slowly the
  // recorder's pieces come.
  const std::optional<PieceNotes::Neighbour> earlier =
      more && !expected ? std::nullopt
                        : context_.notes.next_to(run.front().piece, PieceNotes::Side::before, settings);
  const double late_s = earlier && earlier->seconds_ago < kLongestWaitS ? earlier->seconds_ago : 0;
  const bool may_grow = wait_s_ > 0 && run.front().piece.header.reference_dm == 0;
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
