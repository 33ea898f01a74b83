#pragma once

// Interprets the headers of a search-mode PSRFITS file. Each row of its SUBINT table holds NSBLK spectra in
// the column DATA, with a scale, an offset and a weight for each channel. A sample's value is
//
//   ((DATA - ZERO_OFF) x DAT_SCL + DAT_OFFS) x DAT_WTS

#include <vector>

#include "io/formats/fits_file.hpp"
#include "io/formats/judging.hpp"

namespace beamsift::io {

// Where one file keeps its samples, and what they mean.
struct PsrfitsLayout {
  // Applies the user's settings. Throws InputError with the cause if the file cannot be searched.
  PsrfitsLayout(const FitsFile& file, const SampleSettings& settings);

  Header header;
  std::vector<std::string> cautions;  // warnings for the user; empty strings are skipped
  Index row_spectra = 0;              // NSBLK
  // For each successive `row_spectra` spectra, the table's row that holds them, or -1 if the recorder lost
  // that row.
  std::vector<Index> rows;
  Index rows_cut_off = 0;  // rows that the header claims beyond the end of the file

  StatedPacking stated;  // of each row's DATA
  double zero = 0;       // ZERO_OFF
  FitsFile::Column data;
  std::optional<FitsFile::Column> scales;
  std::optional<FitsFile::Column> offsets;
  std::optional<FitsFile::Column> weights;

 private:
  void read_band(const FitsFile& file, const HeaderSettings& settings);
  void read_packing(const FitsFile& file, const SampleSettings& settings);
  void explain_spare_bytes(const FitsFile& file, Index used_bytes);
};

}  // namespace beamsift::io
