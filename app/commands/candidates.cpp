// `beamsift candidates`: lists an output folder's candidates, or exports them for other programs.

#include <spdlog/spdlog.h>

#include <csignal>
#include <set>
#include <thread>
#include <utility>

#include "app/commands/commands.hpp"
#include "app/commands/seticore_files.hpp"
#include "app/commands/terminal.hpp"
#include "io/logs/log_reader.hpp"
#include "io/logs/repeats.hpp"
#include "io/products/exports.hpp"
#include "io/products/outcomes.hpp"
#include "io/products/tables.hpp"
#include "io/results/listing.hpp"
#include "io/seticore/hits_folder.hpp"
#include "io/seticore/messages.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

// Narrows the user's filter for another program's format, which holds one kind of candidate and has no
// verdict.
CandidateFilter filter_for(const CandidatesOptions& options) {
  const SearchKind* kind = io::kind_exported_as(options.format == "fetch" ? "cand" : options.format);
  if (kind == nullptr) return options.filter;
  CandidateFilter filter = options.filter.or_verdicts(io::products_of(*kind).export_verdicts);
  if (!filter.admits_kind(*kind))
    throw UsageError(fmt::format("--format {} holds only candidates of kind {}", options.format, kind->name));
  filter.set("kind", kind->name);
  return filter;
}

// Takes the log's candidates in order, and writes those that are chosen to stdout, or to files with --into.
class Lister {
 public:
  Lister(const CandidatesOptions& options, io::LateFields& late)
      : options_(options), filter_(filter_for(options)), repeats_(options.directory), late_(late) {
    const std::string& format = options.format;
    if (format == "csv") text_ = io::csv_heading();
    if (format == "fetch") text_ = io::kFetchHeading;
    if (format != "dat" && format != "cand" && format != "fetch") return;
    io::for_each_observation(options.directory, [&](io::LoggedObservation observation) {
      if (!observation.passes(filter_)) return;
      const std::string id = observation.id;
      chosen_.insert(id);
      observations_.insert_or_assign(id, std::move(observation));
    });
    if (format == "dat" && options.into.empty() && chosen_.size() > 1) refuse_several();
    if (!options.into.empty() && !options.filter.takes_whole_observations()) spare_full_exports();
  }

  void take(const Candidate& candidate, std::string_view logged) {
    constexpr std::size_t kBytesAtOnce = 64 << 10;
    if (!filter_.passes(candidate)) return;
    // A tone that several searches found goes to the latest one's .dat, which users compare with other scans.
    const bool dat = options_.format == "dat";
    if (!repeats_.shows(candidate, filter_, dat ? io::Repeats::Prefer::last : io::Repeats::Prefer::first)) {
      if (dat) superseded_.insert(candidate.observation);
      return;
    }
    try {
      text_ += row_for(candidate, logged);
    } catch (const InputError& error) {
      outcomes_.add("left_out", fmt::format("{} is left out: {}", candidate.id, error.what()));
    }
    if (text_.size() >= kBytesAtOnce) flush();
  }

  void flush() {
    print(std::exchange(text_, {}));
    if (writing_ != nullptr) writing_->flush();
  }

  // Ends the output, and returns the exit status. An observation with no candidate still gets its files,
  // unless that is because it was not searched.
  int finish() {
    for (const std::string& id : options_.format == "fetch" ? std::set<std::string>() : chosen_) {
      const io::LoggedObservation& observation = *observations_.at(id);
      if (observation.status != "complete")
        spdlog::warn("observation {} is {}, so a signal may be missing from it", id, observation.status);
      if (superseded_.contains(id))
        spdlog::warn("observation {}: its tones that another search also found are in that one's file", id);
      if (observation.status == "failed" || superseded_.contains(id)) continue;
      if (!options_.into.empty()) {
        files_of(observation).finish(filter_);
      } else if (options_.format == "dat" && rows_ == 0) {
        text_ += io::dat_heading(observation, 0, nullptr);
      }
    }
    for (const auto& [id, files] : files_) {
      for (const std::filesystem::path& path : files.paths()) text_ += printable(path.string()) + '\n';
    }
    flush();
    outcomes_.sum_up("candidates");
    return outcomes_.record().at("left_out") == 0 ? kDone : kFailed;
  }

 private:
  [[noreturn]] static void refuse_several() {
    throw UsageError(
        "a .dat file holds one observation, and there are several; choose one with --observation, or write a "
        "file for each with --into FOLDER");
  }

  const std::optional<io::LoggedObservation>& find_observation(const Candidate& candidate) {
    const auto [entry, fresh] = observations_.try_emplace(candidate.observation);
    if (fresh) entry->second = io::find_observation(options_.directory, candidate.observation);
    return entry->second;
  }

  // With --follow, nothing is known of the candidates to come, so the filter may change any file.
  io::Filtering filtering_of(const std::string& observation) const {
    const auto changes = [this, observation](Index beam_index) {
      return options_.follow ? !options_.filter.takes_whole_observations()
                             : changed_.contains({observation, beam_index});
    };
    return {changes, options_.replace};
  }

  // Finds the files whose rows the filter changes. If one would replace a full export, this throws UsageError
  // before any file is written.
  void spare_full_exports() {
    const CandidateFilter full = filter_for({.format = options_.format});
    std::set<std::pair<std::string, Index>> with_rows;
    const io::LogTail::Visit compare = [&](const Candidate& candidate, std::string_view /*text*/) {
      if (!filter_.passes(candidate) && !full.passes(candidate)) return;
      const std::optional<io::LoggedObservation>& observation = find_observation(candidate);
      if (!observation) return;
      const std::pair file(candidate.observation, observation->beam_index_of(candidate));
      if (filter_.passes(candidate)) with_rows.insert(file);
      if (filter_.passes(candidate) != full.passes(candidate)) changed_.insert(file);
    };
    io::CandidateParser parser;
    io::LogCursor(options_.directory, io::kCandidates).for_each_line([&](std::string_view text) {
      if (const Candidate* candidate = parser.parse(text)) late_.pass_on(*candidate, text, compare);
    });
    for (const auto& [id, beam_index] : changed_) {
      const io::LoggedObservation& observation = *observations_.at(id);
      if (with_rows.contains({id, beam_index}) ||
          (chosen_.contains(id) && filter_.admits_beam(observation.beams.at(beam_index))))
        io::ExportFiles(options_.into, observation, filtering_of(id)).require_replaceable(beam_index);
    }
  }

  io::ExportFiles& files_of(const io::LoggedObservation& observation) {
    io::ExportFiles& files =
        files_.try_emplace(observation.id, options_.into, observation, filtering_of(observation.id))
            .first->second;
    if (writing_ != nullptr && writing_ != &files) writing_->flush();
    return *(writing_ = &files);
  }

  std::string row_for(const Candidate& candidate, std::string_view logged) {
    const std::string& format = options_.format;
    if (format == "jsonl") return fmt::format("{}\n", logged);
    if (format == "csv") return io::csv_row(candidate);
    if (format == "table") {
      if (std::exchange(last_kind_, candidate.kind) != candidate.kind)
        text_ += fmt::format("{}{:<24}  {:<16}  id\n", io::table_heading(candidate), "utc", "source");
      const auto note = [](const char* name, const std::string& text) {
        return text.empty() ? "" : fmt::format("  {}: {}", name, printable(text));
      };
      return fmt::format("{}{:<24}  {:<16}  {}{}{}\n", io::table_row(candidate), printable(candidate.utc),
                         printable(candidate.source), printable(candidate.id), note("known", candidate.known),
                         note("label", candidate.label));
    }
    if (!find_observation(candidate)) throw InputError("its observation is not in the logs");
    const io::LoggedObservation& observation = *find_observation(candidate);
    if (format == "fetch") return io::fetch_row(options_.directory, observation, candidate);
    if (!options_.into.empty()) {
      files_of(observation).add(candidate);
      return {};
    }
    const std::pair own(observation.id, observation.beam_index_of(candidate));
    if (rows_++ == 0) {
      first_ = own;
      if (format == "dat") text_ += io::dat_heading(observation, own.second, &candidate);
    }
    if (format == "dat" && own.first != first_.first) refuse_several();
    if (own != first_ && !std::exchange(mixed_, true))
      spdlog::warn("the rows of several beams or observations look alike; --into writes a file for each");
    return format == "dat" ? io::dat_row(observation, candidate, rows_)
                           : io::cand_row(observation, candidate);
  }

  const CandidatesOptions& options_;
  CandidateFilter filter_;
  io::Repeats repeats_;
  io::LateFields& late_;
  std::string text_;
  const SearchKind* last_kind_ = nullptr;
  std::map<std::string, std::optional<io::LoggedObservation>> observations_;
  std::map<std::string, io::ExportFiles> files_;
  io::ExportFiles* writing_ = nullptr;
  // The observations that pass the filter, and those of them that share tones with a preferred search.
  std::set<std::string> chosen_;
  std::set<std::string> superseded_;
  // The files whose rows the filter changes, by observation and beam index.
  std::set<std::pair<std::string, Index>> changed_;
  // These are for a .dat or .cand on stdout.
  Index rows_ = 0;
  std::pair<std::string, Index> first_;  // the observation and beam index of its first row
  bool mixed_ = false;
  io::Outcomes outcomes_{"left_out"};
};

}  // namespace

int candidates(const config::Config& config, const CandidatesOptions& options) {
  constexpr std::chrono::milliseconds kFollowPeriod(200);
  const bool ranked = options.sort || options.top;
  if (ranked && (options.follow || !options.into.empty() || options.format == "dat"))
    throw UsageError("--sort and --top cannot be given with --follow, --into or --format dat");
  if (ranked && (io::names_hits(options.directory) || io::is_seticore_format(options.format)))
    throw UsageError("--sort and --top cannot be given with seticore's files");
  if (options.dm && options.format != "tim") throw UsageError("--at-dm is for --format tim");
  if (io::names_hits(options.directory)) return list_hits(config, options);
  if (io::is_seticore_format(options.format)) return export_for_seticore(options);
  if (options.format == "tim") return export_series(config, options);
  if (!options.into.empty() && options.format != "dat" && options.format != "cand")
    throw UsageError("--into is for --format dat or cand, or for hits, stamps or tim");
  // A reader that closes the pipe ends this command, as it would end `cat`.
  std::signal(SIGPIPE, SIG_DFL);
  io::LogTail tail(options.directory);
  io::LateFields late(options.directory, config.search.annotations.catalogue);
  Lister lister(options, late);
  const io::LogTail::Visit list = std::bind_front(&Lister::take, &lister);
  if (ranked) {
    io::for_each_ranked(options.directory, {options.sort.value_or("snr"), options.top}, filter_for(options),
                        late, list);
    return lister.finish();
  }
  const auto take = [&](const Candidate& candidate, std::string_view text) {
    late.pass_on(candidate, text, list);
  };
  while (options.follow && !printing_failed()) {
    tail.poll(take);
    lister.flush();
    std::this_thread::sleep_for(kFollowPeriod);
  }
  tail.finish(take);
  return lister.finish();
}

}  // namespace beamsift::app
