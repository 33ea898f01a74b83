#include "app/inputs.hpp"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "io/formats/open.hpp"
#include "pipeline/data/errors.hpp"
#include "pipeline/data/joined_source.hpp"

namespace beamsift::app {

std::vector<Paths> observations_in(const Paths& files, Grouping grouping) {
  if (grouping != Grouping::separate) return {files};
  std::vector<Paths> each;
  for (const std::filesystem::path& file : files) each.push_back({file});
  return each;
}

Inputs::Inputs(Paths paths, const SampleSettings& settings, Grouping grouping)
    : paths_(std::move(paths)), grouping_(grouping), sources_(paths_.size()) {
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    try {
      sources_[i] = io::open_source(paths_[i], settings);
    } catch (const InputError& error) {
      errors_.push_back(fmt::format("{}: {}", paths_[i].string(), error.what()));
    }
  }
  if (grouping == Grouping::consecutive) join();
  if (grouping == Grouping::declared_beams) sort_beams();
}

void Inputs::sort_beams() {
  std::multimap<std::optional<Index>, std::pair<std::filesystem::path, std::shared_ptr<Source>>> by_number;
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    const std::optional<Index> number = sources_[i] ? sources_[i]->header().beam_number : std::nullopt;
    by_number.emplace(number, std::pair(std::move(paths_[i]), std::move(sources_[i])));
  }
  for (std::size_t i = 0; auto& [number, beam] : by_number) {
    std::tie(paths_[i], sources_[i]) = std::move(beam);
    ++i;
  }
}

// Leaves one source, which is null if any file does not fit.
void Inputs::join() {
  std::vector<std::shared_ptr<Source>> parts =
      std::exchange(sources_, std::vector<std::shared_ptr<Source>>(1));
  std::multimap<double, std::size_t> by_start;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i]) by_start.emplace(parts[i]->header().start_mjd, i);
  }
  if (by_start.empty()) return;
  auto joined = std::make_unique<JoinedSource>(std::move(parts[by_start.extract(by_start.begin()).mapped()]));
  for (const auto& [start, i] : by_start) {
    try {
      joined->append(std::move(parts[i]));
    } catch (const InputError& error) {
      errors_.push_back(
          fmt::format("{} does not continue this observation: {}", paths_[i].string(), error.what()));
      return;
    }
  }
  sources_.front() = std::move(joined);
}

std::string Inputs::name() const {
  const std::string first = paths_.front().string();
  return paths_.size() == 1 ? first : fmt::format("{} and {} more", first, paths_.size() - 1);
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

}  // namespace beamsift::app
