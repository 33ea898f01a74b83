#pragma once

// turboSETI's .dat for tones, and Heimdall's .cand for pulses.

#include <map>

#include "io/products/kind_products.hpp"

namespace beamsift::io {

// For that beam. `line` is one of its lines, or null.
std::string dat_heading(const LoggedObservation& observation, Index place, const Candidate* line);
std::string dat_row(const LoggedObservation& observation, const Candidate& line, Index number);
std::string cand_row(const LoggedObservation& observation, const Candidate& line);

// A pulse's width as Heimdall and `your` count it: the base 2 logarithm of its samples.
Index width_exponent(const Candidate& line, const Header& header);

// For an export whose rows the user has chosen.
struct Filtering {
  std::function<bool(Index place)> changes;  // whether that beam's rows differ from a full export's
  bool replace = false;                      // it may take a full export's place
};

// One observation's files, one for each beam, in a folder of its id. Older ones are replaced. Failures throw
// std::system_error.
class ExportFiles {
 public:
  ExportFiles(const std::filesystem::path& folder, LoggedObservation observation, Filtering filtering = {});

  // Throws UsageError if that beam's file is filtered and would replace a full one unasked. So does flush().
  void require_replaceable(Index place) const;

  void add(const Candidate& line);
  // Writes the rows that have been added.
  void flush();
  // Also writes the files that have none, which say that those beams were searched.
  void finish(const CandidateFilter& filter = {});

  std::vector<std::filesystem::path> paths() const;

 private:
  struct BeamFile {
    std::string unwritten;
    Index rows = 0;
    bool begun = false;
  };

  bool is_dat() const { return products_of(*observation_.kind).export_format == "dat"; }
  std::filesystem::path path_of(Index place) const;
  // An empty file, which says that the export is filtered.
  std::filesystem::path mark_of(Index place) const;
  bool is_filtered(Index place) const;
  void begin(Index place, std::string_view text) const;
  BeamFile& open(Index place, const Candidate* line);

  std::filesystem::path folder_;
  LoggedObservation observation_;
  Filtering filtering_;
  std::map<Index, BeamFile> files_;  // by place
  Index unwritten_rows_ = 0;
};

}  // namespace beamsift::io
