#pragma once

// Candidates as rows of text, and the table of which products each kind of search has.

#include <filesystem>

#include "io/logs/logged_observation.hpp"
#include "pipeline/cutout/excerpt.hpp"

namespace beamsift::io {

struct PlotView;

// What can be made of one kind of search's candidates. A kind needs no entry: it then gets a table of the
// common fields, cut-outs and triggers, but no plot, export or VOEvent.
struct KindProducts {
  // The columns of a table for people, which come before the beam and the verdict. `row` fills the same
  // widths.
  const char* heading;
  std::string (*row)(const Candidate&);
  // Returns a PNG from the samples that hold the candidate. It may be null.
  std::string (*plot)(const LoggedObservation&, const Candidate&, Source&, const PlotView&) = nullptr;
  // For an observation's overview: the title, and the label of the axis of SearchKind::slant().
  const char* title = "Signals";
  const char* slant_label = "slant";
  // The format of another program that holds this kind, "dat" or "cand", and the verdicts that are exported
  // to it.
  std::string_view export_format;
  const char* export_verdicts = "";
  bool has_voevents = false;
};

const KindProducts& products_of(const SearchKind& kind);
// Returns the kind that has that export format, or null.
const SearchKind* kind_exported_as(std::string_view format);

// The start of a table's heading and of its rows, for people to read. The columns depend on the candidate's
// kind. The caller adds the last column and the newline.
std::string table_heading(const Candidate& candidate);
std::string table_row(const Candidate& candidate);

// The CSV has the columns of every kind. Its heading and its rows end with a newline.
std::string csv_heading();
std::string csv_row(Candidate candidate);

// The CSV that your_candmaker.py takes, to make the images that FETCH classifies.
constexpr std::string_view kFetchHeading = "file,snr,stime,width,dm,label,chan_mask_path,num_files\n";
// Returns a pulse's row. If its search left channels out, their list is written to masks/ in `directory`, the
// output folder. Throws InputError if the pulse is in no file that the candmaker can read.
std::string fetch_row(const std::filesystem::path& directory, const LoggedObservation& observation,
                      const Candidate& candidate);

}  // namespace beamsift::io
