#pragma once

#include <vector>

#include "io/formats/fits_file.hpp"
#include "io/formats/judging.hpp"

namespace beamsift::io {

// Where a search-mode PSRFITS file keeps its samples, and what they mean.
struct PsrfitsLayout {
  // Throws InputError with the cause.
  PsrfitsLayout(const FitsFile& file, const SampleSettings& settings);

  Header header;
  std::vector<std::string> cautions;  // for the user; empty ones do not count
  Index row_spectra = 0;
  // The table's row for each stretch of `row_spectra`; -1 where the recorder lost one.
  std::vector<Index> rows;
  Index rows_cut_off = 0;

  StatedPacking stated;  // of each row's DATA
  double zero = 0;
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
