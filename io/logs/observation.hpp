#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pipeline/beams/field.hpp"

namespace beamsift::io {

// What is searched, and how. Its id comes from the headers, the settings and the inputs' identity.
struct Observation {
  // Files, with one header per beam; none for a beam that could not be opened.
  Observation(const std::vector<std::filesystem::path>& paths, std::vector<std::optional<Header>> beams,
              const SearchSettings& search);
  // A stream, with text that tells its data from others'.
  Observation(const std::string& input, const std::string& content, const std::vector<Header>& beams,
              const SearchSettings& search);

  // Numbers the beams as their headers declare.
  void place_declared_beams();
  std::vector<Index> numbers_of(const std::set<Index>& beams) const;
  // The places of declared beams that are not here. A beam that came alone misses none.
  std::vector<Index> absent_beams() const;
  const Header* first_header() const;
  BeamField field() const { return {std::ssize(headers), settings.beams, headers, places}; }

  std::vector<std::string> inputs;  // absolute paths, or an input's name
  std::vector<std::optional<Header>> headers;
  std::vector<Index> places;  // each beam's number in the logs
  SearchSettings settings;
  std::string id;
  // For each input, a digest of its first samples. A copy that was cut short, or that has grown, has the
  // same.
  std::vector<std::string> recordings;

 private:
  void identify(const std::string& inputs_identity);

  bool declared_ = false;
};

// The file's full path, size and time of change.
std::string file_identity(const std::filesystem::path& path);
// Sixteen hexadecimal digits.
std::string digest(const std::string& identity);

}  // namespace beamsift::io
