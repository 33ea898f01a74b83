#include "io/formats/psrfits_layout.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

constexpr double kMaxRows = 1 << 24;

double required(const FitsFile& file, const char* key) {
  const std::optional<double> value = file.number(key);
  if (!value) throw InputError(fmt::format("its header has no number for {}", key));
  return *value;
}

Index required_count(const FitsFile& file, const char* key) {
  const double value = required(file, key);
  if (value < 1 || value > kMaxChannels)
    throw InputError(fmt::format("{} is {}, and must be from 1 to 2^32", key, value));
  return static_cast<Index>(value);
}

std::optional<FitsFile::Column> sized_column(const FitsFile& file, const char* name, Index least) {
  const std::optional<FitsFile::Column> column = file.column(name);
  if (column && column->elements < least) {
    throw InputError(fmt::format("its {} has {} values, and needs {}", name, column->elements, least));
  }
  return column;
}

std::optional<double> sexagesimal(const std::string& text, double unit) {
  double whole = 0;
  double minutes = 0;
  double seconds = 0;
  if (std::sscanf(text.c_str(), "%lf:%lf:%lf", &whole, &minutes, &seconds) < 2) return std::nullopt;
  return unit * std::copysign(std::abs(whole) + minutes / 60 + seconds / 3600, whole);
}

void read_band(const FitsFile& file, Header& header) {
  const std::optional<FitsFile::Column> column = sized_column(file, "DAT_FREQ", header.channels);
  std::vector<double> mhz(column ? header.channels : 0);
  if (!column || !file.read(*column, 0, 0, mhz)) throw InputError("its DAT_FREQ cannot be read");
  // The column is often in single precision.
  set_band(header, mhz, 2e-7 * std::abs(mhz.front()));
}

// A jump in OFFS_SUB is rows that the recorder lost. Some writers leave the column at zero.
std::vector<Index> place_rows(const FitsFile& file, double row_s) {
  std::vector<double> times(file.whole_rows());
  const std::optional<FitsFile::Column> column = file.column("OFFS_SUB");
  const bool timed = column && column->elements == 1 && file.read(*column, 0, 0, times) &&
                     std::ranges::count(times, 0) < std::ssize(times);
  std::vector<Index> rows{0};
  for (Index row = 1; row < std::ssize(times); ++row) {
    const double steps = timed ? std::round((times[row] - times[row - 1]) / row_s) : 1;
    if (!(steps >= 1 && steps + static_cast<double>(rows.size()) <= kMaxRows)) {
      throw InputError(
          fmt::format("its OFFS_SUB goes from {} to {} s at row {}, which no loss of rows explains",
                      times[row - 1], times[row], row + 1));
    }
    rows.resize(rows.size() + static_cast<std::size_t>(steps) - 1, -1);
    rows.push_back(row);
  }
  return rows;
}

}  // namespace

PsrfitsLayout::PsrfitsLayout(FitsFile& file, const SampleSettings& settings) {
  if (const std::string mode = file.text("OBS_MODE");
      !mode.starts_with("SEARCH") && !mode.starts_with("SRCH")) {
    throw InputError(fmt::format("it is FITS, but not search-mode PSRFITS: its OBS_MODE is '{}'", mode));
  }
  header.format = "psrfits";
  header.source = file.text("SRC_NAME");
  header.ra_deg = sexagesimal(file.text("RA"), 15);
  header.dec_deg = sexagesimal(file.text("DEC"), 1);
  const double start_day = required(file, "STT_IMJD");
  const double start_s = required(file, "STT_SMJD") + file.number("STT_OFFS").value_or(0);

  file.open_table("SUBINT");
  header.channels = required_count(file, "NCHAN");
  header.polarisations = required_count(file, "NPOL");
  header.bits = required_count(file, "NBITS");
  header.spectrum_s = required(file, "TBIN");
  row_spectra = required_count(file, "NSBLK");
  const double row_s = header.spectrum_s * static_cast<double>(row_spectra);
  header.start_mjd = start_day + (start_s + file.number("NSUBOFFS").value_or(0) * row_s) / kDaySeconds;
  if (file.whole_rows() == 0) throw InputError("it has a header, but not one whole row");
  read_band(file, header);
  validate(header);
  require_packable(header);

  data = file.column("DATA").value_or(FitsFile::Column{});
  if (const double bytes = 0.125 * row_spectra * header.polarisations * header.channels * header.bits;
      bytes > data.bytes) {
    throw InputError(fmt::format("its DATA has {} bytes a row, but NSBLK, NPOL, NCHAN and NBITS make {}",
                                 data.bytes, bytes));
  }
  scales = sized_column(file, "DAT_SCL", header.channels);
  offsets = sized_column(file, "DAT_OFFS", header.channels);
  weights = sized_column(file, "DAT_WTS", header.channels);
  zero = file.number("ZERO_OFF").value_or(0);
  is_signed = settings.is_signed.value_or(file.number("SIGNINT") == 1);

  using Intensity = SampleSettings::Intensity;
  const bool add = settings.intensity == Intensity::automatic ? file.text("POL_TYPE").starts_with("AABB")
                                                              : settings.intensity == Intensity::sum;
  products = add && header.polarisations > 1 ? 2 : 1;

  rows = place_rows(file, row_s);
  rows_cut_off = file.claimed_rows() - file.whole_rows();
  header.spectra = std::ssize(rows) * row_spectra;
}

}  // namespace beamsift::io
