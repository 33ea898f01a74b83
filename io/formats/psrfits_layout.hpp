#pragma once

#include <vector>

#include "io/formats/fits_file.hpp"
#include "pipeline/data/header.hpp"
#include "pipeline/data/settings.hpp"

namespace beamsift::io {

// Where a search-mode PSRFITS file keeps its samples, and what they mean.
struct PsrfitsLayout {
  // Leaves `file` at its SUBINT table. Throws InputError with the cause.
  PsrfitsLayout(FitsFile& file, const SampleSettings& settings);

  Header header;
  Index row_spectra = 0;
  // The table's row for each stretch of `row_spectra`; -1 where the recorder lost one.
  std::vector<Index> rows;
  Index rows_cut_off = 0;

  Index products = 1;  // the first ones, which add up to total intensity
  bool is_signed = false;
  double zero = 0;
  FitsFile::Column data;
  std::optional<FitsFile::Column> scales;
  std::optional<FitsFile::Column> offsets;
  std::optional<FitsFile::Column> weights;
};

}  // namespace beamsift::io
