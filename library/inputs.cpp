#include "library/inputs.hpp"

#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <map>

#include "io/formats/open.hpp"
#include "io/sources/converted_source.hpp"
#include "io/sources/file_order.hpp"
#include "io/voltage/open_voltages.hpp"
#include "io/voltage/raw_header.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift {
namespace {

std::vector<NamedHeader> peek_at(const Paths& files, const SampleSettings& settings) {
  std::vector<NamedHeader> peeked;
  for (const std::filesystem::path& file : files) peeked.push_back({file, io::peek_header(file, settings)});
  return peeked;
}

Paths in_order_of_beams(const Paths& files, const SampleSettings& settings) {
  if (files.size() < 2) return files;
  Paths ordered;
  for (const Index place : order_of_beams(peek_at(files, settings))) ordered.push_back(files[place]);
  if (ordered != files) {
    spdlog::info("the beams are put in the order of their numbers, from {} to {}", ordered.front().string(),
                 ordered.back().string());
  }
  return ordered;
}

}  // namespace

void allow_many_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

Index most_joined_files() { return sysconf(_SC_OPEN_MAX) / 2; }

std::vector<Paths> observations_in(const Paths& files, Grouping grouping) {
  if (grouping != Grouping::separate) return {files};
  std::vector<Paths> each;
  for (const std::filesystem::path& file : files) each.push_back({file});
  return each;
}

std::vector<Paths> continuing_runs(Paths files, const SampleSettings& settings) {
  // Globs may name a file twice.
  std::set<std::filesystem::path> named;
  std::erase_if(files,
                [&](const std::filesystem::path& file) { return !named.insert(io::full_path(file)).second; });
  if (files.size() < 2) return {files};
  std::vector<Paths> runs;
  std::map<std::filesystem::path, std::size_t> recordings;  // the place in `runs` of each stem of RAW files
  for (const std::vector<Index>& run : find_runs(peek_at(files, settings))) {
    if (const std::filesystem::path& file = files[run.front()]; run.size() == 1 && io::raw_stem(file)) {
      const auto stem =
          io::full_path(std::filesystem::absolute(file).parent_path()) / io::raw_stem(file)->filename();
      if (const auto [known, fresh] = recordings.emplace(stem, runs.size()); !fresh) {
        runs[known->second].push_back(file);
        continue;
      }
    }
    for (Index i = 0; i < std::ssize(run); ++i) {
      if (i % most_joined_files() == 0) runs.emplace_back();
      runs.back().push_back(files[run[i]]);
    }
  }
  return runs;
}

Inputs::Inputs(const Paths& paths, const SampleSettings& settings, Grouping grouping)
    : Inputs(grouping == Grouping::beams ? in_order_of_beams(paths, settings) : paths, settings,
             grouping == Grouping::beams ? std::ssize(paths) : 1, grouping) {
  given_ = paths;
}

Inputs::Inputs(const Paths& paths, const SampleSettings& settings, Index beams, Grouping grouping)
    : given_(paths), paths_(paths), grouping_(grouping), files_(paths.size()) {
  std::map<std::filesystem::path, io::FileStamp> stamps;
  for (const std::filesystem::path& path : paths) stamps.try_emplace(path, path);
  if (io::holds_voltages(paths)) {
    open_raw(settings);
  } else {
    open_filterbanks(settings, beams);
  }
  // A recipe that was not among the paths has no stamp yet.
  for (const std::filesystem::path& path : paths_)
    stamps_.push_back(stamps.try_emplace(path, path).first->second);
}

void Inputs::open_raw(const SampleSettings& settings) {
  io::OpenVoltages open = io::open_voltages(paths_, settings);
  paths_ = std::move(open.paths);
  files_.resize(paths_.size());
  opened_ = std::move(open.opened);
  voltages_ = std::move(open.channeliser);
  sources_ = std::move(open.beams);
  if (sources_.empty()) sources_.emplace_back();
  errors_ = std::move(open.errors);
  lacked_resources_ = open.lacked_resources;
}

void Inputs::open_filterbanks(const SampleSettings& settings, Index beams) {
  const Paths paths = paths_;
  for (Index beam = 0; beam < beams; ++beam) {
    Paths own;
    for (Index place = beam; place < std::ssize(paths); place += beams) own.push_back(paths[place]);
    io::OpenRecording recording = io::open_recording(own, settings);
    for (Index place = beam; io::OpenRecording::Part & part : recording.parts) {
      paths_[place] = std::move(part.path);
      files_[place] = std::move(part.source);
      place += beams;
    }
    sources_.push_back(std::move(recording.source));
    errors_.insert(errors_.end(), recording.errors.begin(), recording.errors.end());
    lacked_resources_ |= recording.lacked_resources;
  }
  for (const std::shared_ptr<Source>& file : files_) opened_.push_back(file != nullptr);
  give_one_sample_type(sources_);
}

Inputs::Inputs(std::vector<std::shared_ptr<Source>> beams)
    : grouping_(Grouping::beams),
      files_(beams),
      opened_(beams.size(), true),
      sources_(std::move(beams)),
      in_memory_(true) {
  for (std::size_t beam = 0; beam < sources_.size(); ++beam)
    stamps_.emplace_back(paths_.emplace_back(kArrayScheme + std::to_string(beam)));
  given_ = paths_;
}

io::Observation Inputs::observation(const SearchSettings& settings) const {
  io::Observation observation(paths_, headers(), settings);
  for (const io::FileStamp& stamp : stamps_) observation.stamps.push_back(stamp.reliable ? stamp.digest : "");
  for (Index place = 0; place < std::ssize(files_); ++place) {
    const Index beam = place % std::ssize(sources_);
    if (!files_[place] || !files_[beam]) continue;
    const Header& header = files_[place]->header();
    observation.pointings->add(beam, (header.start_mjd - files_[beam]->header().start_mjd) * kDaySeconds,
                               header);
  }
  if (voltages_) observation.target = voltages_->forming->header.source;
  if (grouping_ == Grouping::declared_beams) observation.number_declared_beams();
  return observation;
}

std::string Inputs::name() const {
  const std::string first = paths_.front().string();
  const std::size_t count = paths_.size() - (paths_.size() > 1 && io::names_recipe(paths_.back()) ? 1 : 0);
  return count == 1 ? first : fmt::format("{} and {} more", first, count - 1);
}

std::vector<Source*> Inputs::sources() const {
  std::vector<Source*> sources(sources_.size());
  std::ranges::transform(sources_, sources.begin(), [](const auto& source) { return source.get(); });
  return sources;
}

std::vector<std::optional<Header>> Inputs::headers() const {
  std::vector<std::optional<Header>> headers(sources_.size());
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    if (sources_[i]) headers[i] = sources_[i]->header();
  }
  return headers;
}

Header Inputs::joint_header() const {
  Header joint =
      (*std::ranges::find_if(sources_, [](const auto& source) { return source != nullptr; }))->header();
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    if (!sources_[i]) continue;
    try {
      require_simultaneous(joint, sources_[i]->header());
    } catch (const InputError& error) {
      throw InputError(
          fmt::format("{} is no beam of this observation: {}", paths_[i].string(), error.what()));
    }
    joint.spectra = std::max(joint.spectra, sources_[i]->header().spectra);
  }
  return joint;
}

}  // namespace beamsift
