#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "io/sources/pointings.hpp"
#include "pipeline/beams/field.hpp"
#include "pipeline/graph/search_kind.hpp"

namespace beamsift::io {

// What is searched, and how. Its id comes from the headers, the settings and what the inputs hold.
struct Observation {
  // Files, with one header per beam; none for a beam that could not be opened. It has no id yet.
  Observation(const std::vector<std::filesystem::path>& paths, std::vector<std::optional<Header>> beams,
              const SearchSettings& search);
  // A stream, with text that tells its data from others'.
  Observation(const std::string& input, const std::string& distinction, const std::vector<Header>& beams,
              const SearchSettings& search);

  // The id of its files, once it has their `content`.
  std::string content_id() const;
  // The id that the first release gave to `files` when they had those names. It took their names, sizes and
  // times of change for their content.
  std::string first_release_id(std::span<const std::filesystem::path> files,
                               std::span<const std::string> names) const;
  // Of the settings alone, as they apply to its kind of data in so many beams.
  std::string settings_digest(std::size_t beams) const;

  // Numbers the beams as their headers declare.
  void place_declared_beams();
  std::vector<Index> numbers_of(const std::set<Index>& beams) const;
  // The places of declared beams that are not here. A beam that came alone misses none.
  std::vector<Index> absent_beams() const;
  // Null if no beam could be opened.
  const Header* first_header() const;
  // The search that it gets.
  const SearchKind& kind() const;
  // As configured, or else as the header of its file at that time gives it.
  std::optional<SkyPosition> position_of(Index beam, double time_s = 0) const;
  BeamField field() const { return {std::ssize(headers), settings.beams, headers, places}; }

  // Absolute paths in order of time and then of beam, or an input's name.
  std::vector<std::string> inputs;
  std::vector<std::optional<Header>> headers;
  std::vector<Index> places;  // each beam's number in the logs
  SearchSettings settings;
  std::string id;
  // For each input, as file_content.hpp makes them; empty if it is not known. Streams have only recordings.
  std::vector<std::string> recordings;
  std::vector<std::string> content;
  std::vector<std::string> stamps;
  // Copies share them.
  std::shared_ptr<Pointings> pointings = std::make_shared<Pointings>();

 private:
  std::string id_with(const std::string& inputs_identity) const;

  bool declared_ = false;
};

// Without links, if it exists.
std::filesystem::path full_path(const std::filesystem::path& path);
// The file's size and time of change, after a name for it.
std::string file_identity(const std::filesystem::path& file, const std::string& name);
// Sixteen hexadecimal digits.
std::string digest(const std::string& identity);
// Of every setting that can change a result, for any kind of data.
std::string digest(const SearchSettings& settings);

}  // namespace beamsift::io
