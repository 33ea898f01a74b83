#pragma once

// An observation as a search sees it, and the digests that give it its id. Ids are stored, so the same search
// of the same data must get the same id in every release.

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

// What is searched, and how. The id comes from the headers, the settings and what the inputs hold. A `beam`
// here is an index into `headers`.
struct Observation {
  // For files. `beams` has a header for each beam, or nothing for a beam that could not be opened. The caller
  // sets the id later.
  Observation(const std::vector<std::filesystem::path>& paths, std::vector<std::optional<Header>> beams,
              const SearchSettings& search);
  // For a stream. `distinction` is any text that tells its data from other data on that input. This sets the
  // id.
  Observation(const std::string& input, const std::string& distinction, const std::vector<Header>& beams,
              const SearchSettings& search);

  // Returns the id of an observation of files. `content` must have been set.
  std::string content_id() const;
  // Returns the id that release 0.1 gave to `files` when they had those `names`. That release took the files'
  // names, sizes and times of change for their content.
  std::string first_release_id(std::span<const std::filesystem::path> files,
                               std::span<const std::string> names) const;
  // Returns a digest of the settings alone, as they apply to this kind of search with that many beams.
  std::string settings_digest(std::size_t beams) const;

  // Gives the beams the numbers that their headers declare, if there are several and all could be opened.
  void number_declared_beams();
  // Returns the numbers that those beams have in the logs.
  std::vector<Index> numbers_of(const std::set<Index>& beams) const;
  // Returns the numbers of the beams that the headers declare but that did not come. A beam that came alone
  // is taken to miss none.
  std::vector<Index> absent_beams() const;
  // Returns null if no beam could be opened.
  const Header* first_header() const;
  // Returns the kind of search that the observation gets.
  const SearchKind& kind() const;
  // Returns where a beam pointed, `time_s` after the start: as configured, or else as the header of the file
  // at that time gives it.
  std::optional<SkyPosition> position_of(Index beam, double time_s = 0) const;
  BeamField field() const { return {std::ssize(headers), settings.beams, headers, beam_numbers}; }

  // Absolute paths, in order of time and then of beam, or else the name of a stream's input. Beams that are
  // formed from voltages share all the files, of which the recipe is the last.
  std::vector<std::string> inputs;
  std::vector<std::optional<Header>> headers;
  std::vector<Index> beam_numbers;  // each beam's number in the logs
  SearchSettings settings;
  std::string id;
  std::string target;  // for formed beams: what the antennas point at, which the record has as its source
  // Each input's recording_digest(), content_digest() and FileStamp (see file_content.hpp). An entry is empty
  // if it is not known. A stream has only `recordings`.
  std::vector<std::string> recordings;
  std::vector<std::string> content;
  std::vector<std::string> stamps;
  // Where the beams point as time goes on. Copies of the observation share it.
  std::shared_ptr<Pointings> pointings = std::make_shared<Pointings>();

 private:
  std::string id_with(const std::string& inputs_identity) const;

  bool declared_ = false;
};

// Returns the absolute path with no symbolic links, or `path` itself if the file does not exist.
std::filesystem::path full_path(const std::filesystem::path& path);
// Returns the text by which release 0.1 knew a file: `name`, and the file's size and time of change.
std::string file_identity(const std::filesystem::path& file, const std::string& name);
// Returns a digest of the text, as sixteen hexadecimal digits.
std::string digest(const std::string& identity);
// Returns a digest of every setting that can change a result, for any kind of data.
std::string digest(const SearchSettings& settings);

}  // namespace beamsift::io
