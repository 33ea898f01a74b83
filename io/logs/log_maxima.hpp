#pragma once

// The highest value of every numeric field in each mebibyte of the candidates' log. With these, the top of a
// ranking is found by reading about as many mebibytes as it has candidates, however long the log is.
//
// They are kept in the output folder's `.maxima`, which is only a cache. It is replaced whole and carries a
// digest, so any process may write it without a lock, and one that is missing, damaged or out of date is made
// anew from the log.

#include <stop_token>

#include "io/logs/candidate_filter.hpp"
#include "io/logs/log_reader.hpp"

namespace beamsift::io {

// The maxima of the log's files as they were when this was made. One thread at a time may use it. Calls that
// read the log throw LogRotated if those files have been rotated since, and the caller should start again.
class LogMaxima {
 public:
  // The log may grow by this much before the cache is written again. A reader parses that much in 0.05 s.
  static constexpr Index kMostUnsavedBytes = 16 * kMebibyte;

  // Whole lines of one file. `file` counts the log's files from the oldest.
  struct Stretch {
    std::size_t file;
    Range bytes;
    double highest;  // minus infinity if no candidate in it has the field
  };

  // Takes up what the cache has, and reads no line of the log.
  explicit LogMaxima(std::filesystem::path directory);

  // Whether the cache lacks kMostUnsavedBytes of the log, or more.
  bool far_behind() const { return bytes_lacking() >= kMostUnsavedBytes; }
  // Reads the lines that the cache lacks, until `stop`. If it was far behind, this then writes it if it can.
  void catch_up(const std::stop_token& stop = {});

  // The stretches that have a candidate whose kind and verdict the filter admits, in the order of the log,
  // with the highest value of that field among those. For a field that is no number, `highest` is infinite.
  std::vector<Stretch> stretches(const std::string& field, const CandidateFilter& filter) const;
  std::string read(const Stretch& stretch);
  // How many lines are no candidates.
  Index damaged_lines() const;

 private:
  struct Covered {
    LogFile listed;
    std::shared_ptr<const File> opened;
    Index bytes = 0;
    std::uint64_t last_line = 0;  // the digest of the line that ends at `bytes`
    Index damaged = 0;
    bool whole = false;  // it is compressed, and has been read to its end
    // A row for each stretch, kind and verdict: the stretch's two offsets, the kind's place in the registry,
    // the verdict, and then the highest value of each of `fields_`.
    std::vector<double> rows;
  };

  Index bytes_lacking() const;
  void load();
  void save() const;
  const File& open(Covered& file);
  void add_stretch(Covered& file, std::string_view lines);
  // Names the layout of the rows.
  Json layout() const;

  std::filesystem::path directory_;
  std::vector<std::string> fields_;
  std::vector<Covered> files_;
  CandidateParser parser_;
  // For each table that the parser has given: its numeric fields, each with its place in a row.
  std::map<const Fields*, std::vector<std::pair<const Field*, std::size_t>>> columns_;
};

// Writes the folder's cache anew if it is far behind. A fault is no error, since readers can do without it.
void keep_maxima_up(const std::filesystem::path& directory, const std::stop_token& stop = {});

}  // namespace beamsift::io
