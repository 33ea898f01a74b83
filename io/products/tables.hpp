#pragma once

// Lines as rows of text.

#include <filesystem>

#include "io/logs/logged_observation.hpp"
#include "pipeline/cutout/excerpt.hpp"

namespace beamsift::io {

// What can be made of one kind of search's candidates. A kind needs no entry: it then gets a table of the
// common fields, cut-outs and triggers, but no plot, export or VOEvent.
struct KindProducts {
  // The columns of a table for reading, before the beam and the verdict. They are as wide as their heading.
  const char* heading;
  std::string (*row)(const Candidate&);
  // As PNG, from the samples of its cut-out.
  std::string (*plot)(const LoggedObservation&, const Candidate&, const Excerpt&) = nullptr;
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
// The kind that has that export format, or null.
const SearchKind* kind_exported_as(std::string_view format);

// For reading. The columns depend on the kind of line; the caller adds the last, and the line's end.
std::string table_heading(const Candidate& candidate);
std::string table_row(const Candidate& candidate);

std::string csv_heading();
std::string csv_row(Candidate candidate);

// What your_candmaker.py takes. Throws InputError if the pulse is in no file that it can read.
constexpr std::string_view kFetchHeading = "file,snr,stime,width,dm,label,chan_mask_path,num_files\n";
std::string fetch_row(const std::filesystem::path& directory, const LoggedObservation& observation,
                      const Candidate& candidate);

}  // namespace beamsift::io
