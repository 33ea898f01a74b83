#include "io/formats/psrfits_layout.hpp"

#include <fmt/core.h>

#include "io/formats/angles.hpp"
#include "io/sources/overruling.hpp"
#include "pipeline/core/spliced.hpp"

namespace beamsift::io {
namespace {

// The limit on rows, lost ones included, keeps a damaged OFFS_SUB from taking more than 128 MiB for their
// list.
constexpr double kMaxRows = 1 << 24;
// The relative error that is allowed for a value kept in single precision, whose steps are up to 1.2e-7 of
// it.
constexpr double kFloatRounding = 2e-7;
// The share of a row by which a writer may have rounded OFFS_SUB. The value is a judgement.
constexpr double kRowRounding = 0.01;
// If TSUBINT is over this many times NSBLK x TBIN, a row's spare bytes are more spectra and not more
// products. It lies halfway between the 1 of more products and the 2 of twice the spectra.
constexpr double kLongRowFactor = 1.5;

// Throws InputError if the key has no number, unless the user has `overruled` its value. That gives NaN.
double required(const FitsFile::Keys& keys, const char* key, std::optional<double> overruled = {}) {
  const std::optional<double> value = keys.number(key);
  if (!value && !overruled) throw InputError(fmt::format("its header has no number for {}", key));
  return value.value_or(NAN);
}

Index required_count(const FitsFile::Keys& keys, const char* key) {
  const double value = required(keys, key);
  if (value < 1 || value > kMaxChannels)
    throw InputError(fmt::format("{} is {}, and must be from 1 to 2^32", key, value));
  return static_cast<Index>(value);
}

// The column of that name, if there is one. Throws InputError if it has fewer than `least` elements.
std::optional<FitsFile::Column> sized_column(const FitsFile& file, const char* name, Index least) {
  const std::optional<FitsFile::Column> column = file.column(name);
  if (column && column->elements() < least) {
    throw InputError(fmt::format("its {} has {} values, and needs {}", name, column->elements(), least));
  }
  return column;
}

// A row's value in a column of single numbers. It is 0 if there is no such column, or it cannot be read.
double row_number(const FitsFile& file, const std::optional<FitsFile::Column>& column, Index row) {
  double value = 0;
  return column && column->elements() == 1 && file.read(*column, row, 0, std::span(&value, 1)) ? value : 0;
}

// Makes PsrfitsLayout::rows. A jump in OFFS_SUB, a row's time, stands for rows that the recorder lost. Some
// writers leave that column at zero, and their rows are taken to follow each other.
std::vector<Index> place_rows(const FitsFile& file, double row_s) {
  const std::optional<FitsFile::Column> column = file.column("OFFS_SUB");
  if (static_cast<double>(file.whole_rows()) > kMaxRows)
    throw InputError("its rows are past the limit of 2^24");
  std::vector<double> times(file.whole_rows());
  for (Index row = 0; row < std::ssize(times); ++row) times[row] = row_number(file, column, row);
  const bool timed = std::ranges::count(times, 0) < std::ssize(times) && row_s > 0;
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

// How many rows of the observation earlier files hold. Some writers count them in NSUBOFFS, and some only in
// OFFS_SUB, which is the time of a row's middle. Others start OFFS_SUB afresh in each file. So the larger
// count is taken.
double earlier_rows(const FitsFile& file, double row_s) {
  const double middle = row_number(file, file.column("OFFS_SUB"), 0) / row_s;
  // A time near a whole or a half row is taken to be exactly that. A whole one comes from a writer that gives
  // a row's start or end, and is read as the end.
  const double rounding = kRowRounding + kFloatRounding * std::abs(middle);
  const bool on_grid = std::abs(std::remainder(middle, 0.5)) < rounding;
  const double by_time = on_grid ? std::floor(middle - 0.25) : middle - 0.5;
  return std::max(file.table().number("NSUBOFFS").value_or(0),
                  std::isfinite(by_time) ? std::max(by_time, 0.0) : 0);
}

// How many products make total intensity, from POL_TYPE. Two products are two feeds, whatever they are
// called. The result is empty if the names do not tell.
std::optional<Index> summed_products(const std::string& names, Index products) {
  const bool two_feeds = names.size() >= 4 && names[0] == names[1] && names[2] == names[3];
  if (products == 2 || two_feeds) return 2;
  if (names.starts_with("IQ") || names.starts_with("STOKE") || names.starts_with("INTEN")) return 1;
  return std::nullopt;
}

}  // namespace

void PsrfitsLayout::read_band(const FitsFile& file, const HeaderSettings& settings) {
  const std::optional<FitsFile::Column> column = sized_column(file, "DAT_FREQ", header.channels);
  std::vector<double> mhz(column ? header.channels : 0);
  std::vector<double> last = mhz;
  try {
    if (!column || !file.read(*column, 0, 0, mhz) || !file.read(*column, file.whole_rows() - 1, 0, last))
      throw InputError("its DAT_FREQ cannot be read");
    // The values are often in single precision, also in a column of doubles.
    const bool rounded =
        std::ranges::all_of(mhz, [](double value) { return static_cast<float>(value) == value; });
    cautions.push_back(lay_out_band(header, mhz, rounded ? kFloatRounding * std::abs(mhz.front()) : 0));
    // A band that moves by over half a channel cannot be searched. Zeros are no move, since some writers fill
    // in only the first row.
    if (last.front() != 0 && std::abs(last.front() - mhz.front()) > 0.5 * std::abs(header.channel_step_mhz))
      throw InputError(
          fmt::format("its DAT_FREQ moves from {} to {} MHz by the last row", mhz.front(), last.front()));
  } catch (const InputError&) {
    if (!settings.first_channel_mhz || !settings.channel_step_mhz) throw;
    header.channels = required_count(file.table(), "NCHAN");
    header.absent_channels.clear();
    header.first_channel_mhz = header.channel_step_mhz = NAN;
  }
}

// Handles a DATA column that is longer than the keys say. Spare bytes that are zeros are padding. Otherwise
// the keys understate what was written, and NPOL is the key that writers get wrong. Throws InputError if 2 or
// 4 products do not explain the length.
void PsrfitsLayout::explain_spare_bytes(const FitsFile& file, Index used_bytes) {
  std::vector<std::byte> spare(std::min(data.bytes - used_bytes, kMebibyte));
  if (file.read_bytes(data, file.whole_rows() / 2, used_bytes, spare) &&
      std::ranges::count(spare, std::byte{}) == std::ssize(spare))
    return;
  const Index products = data.bytes % used_bytes == 0 ? data.bytes / used_bytes * header.polarisations : 0;
  const double stated_s = row_number(file, file.column("TSUBINT"), 0);
  const std::string sizes = fmt::format(
      "its DATA has {} bytes a row, but NSBLK, NPOL, NCHAN and NBITS make {}", data.bytes, used_bytes);
  if ((products != 2 && products != 4) ||
      stated_s > kLongRowFactor * header.spectrum_s * static_cast<double>(row_spectra))
    throw InputError(sizes);
  cautions.push_back(fmt::format("{}; it is read as {} products", sizes, products));
  header.polarisations = products;
  // A writer that declares one product means the first to be searched.
  if (file.table().number("NPOL") == 1) stated.summed = 1;
}

// If DATA is a column of numbers with an element for each sample, those numbers are the samples, whatever
// NBITS says. Any other column is taken as packed bytes, in which 16-bit samples are little-endian.
void PsrfitsLayout::read_packing(const FitsFile& file, const SampleSettings& settings) {
  using Number = Packing::Number;
  const FitsFile::Keys table = file.table();
  data = file.column("DATA").value_or(FitsFile::Column{});
  const Index channels = stored_channels(header);
  const double samples = 1.0 * row_spectra * header.polarisations * channels;
  const bool numbers = data.type != 'B' && static_cast<double>(data.elements()) >= samples;
  const Index bits = numbers ? 8 * data.element_bytes() : header.bits;
  if (bits > 32) throw InputError("its DATA is of 64-bit numbers, past the limit of 32");
  const double bytes = std::ceil(samples * static_cast<double>(bits) / 8);
  if (bytes > static_cast<double>(data.bytes)) {
    throw InputError(fmt::format("its DATA has {} bytes a row, but NSBLK, NPOL, NCHAN and NBITS make {}",
                                 data.bytes, bytes));
  }
  if (bytes < static_cast<double>(data.bytes)) explain_spare_bytes(file, static_cast<Index>(bytes));

  const bool is_signed =
      bits >= 16 || (bits < 8 ? settings.is_signed : std::nullopt).value_or(table.number("SIGNINT") == 1);
  stated.packing = {.channels = channels,
                    .products = header.polarisations,
                    .bits = bits,
                    .number = bits == 32 && data.type != 'J' ? Number::floating
                              : is_signed                    ? Number::signed_integer
                                                             : Number::unsigned_integer,
                    .highest_bits_first = true,
                    .big_endian = numbers || bits == 32};
  if (!stated.summed) stated.summed = summed_products(table.text("POL_TYPE"), header.polarisations);
  // Writers differ on the sign of ZERO_OFF, so its magnitude is taken, as PRESTO and dspsr do.
  zero = std::abs(table.number("ZERO_OFF").value_or(0));
  scales = sized_column(file, "DAT_SCL", channels);
  offsets = sized_column(file, "DAT_OFFS", channels);
  weights = sized_column(file, "DAT_WTS", channels);
}

PsrfitsLayout::PsrfitsLayout(const FitsFile& file, const SampleSettings& settings) {
  const FitsFile::Keys primary = file.primary();
  if (const std::string mode = primary.text("OBS_MODE");
      !mode.starts_with("SEARCH") && !mode.starts_with("SRCH"))
    throw InputError(fmt::format("it is FITS, but not search-mode PSRFITS: its OBS_MODE is '{}'", mode));
  header.format = "psrfits";
  header.source = primary.text("SRC_NAME");
  header.telescope = primary.text("TELESCOP");
  if (const auto x = primary.number("ANT_X"), y = primary.number("ANT_Y"), z = primary.number("ANT_Z");
      x && y && z)
    header.telescope_place = {*x, *y, *z};
  header.ra_deg = sexagesimal(primary.text("RA"), 15);
  header.dec_deg = sexagesimal(primary.text("DEC"), 1);
  if (const double beam = primary.number("IBEAM").value_or(-1); beam >= 0 && beam <= kMaxChannels)
    header.beam_number = static_cast<Index>(beam);
  if (const double dm = primary.number("CHAN_DM").value_or(0); dm >= 0) {
    header.coherent_dm = dm;
  } else {
    cautions.push_back(fmt::format("its CHAN_DM of {} is negative, and is taken as 0", dm));
  }
  const double start_day = required(primary, "STT_IMJD", settings.header.start_mjd);
  const double start_s =
      required(primary, "STT_SMJD", settings.header.start_mjd) + primary.number("STT_OFFS").value_or(0);

  const FitsFile::Keys table = file.table();
  header.channels = required_count(table, "NCHAN");
  header.polarisations = required_count(table, "NPOL");
  header.bits = required_count(table, "NBITS");
  header.spectrum_s = required(table, "TBIN", settings.header.spectrum_s);
  row_spectra = required_count(table, "NSBLK");
  if (file.whole_rows() == 0) throw InputError("it has a header, but not one whole row");
  // OFFS_SUB may agree with the header's TBIN, or with the right one that the user gives.
  const double stated_row_s = row_number(file, file.column("TSUBINT"), 0);
  const double row_s = settings.header.spectrum_s && stated_row_s > 0
                           ? stated_row_s
                           : header.spectrum_s * static_cast<double>(row_spectra);
  const double earlier = earlier_rows(file, row_s);
  header.start_mjd = start_day + (start_s + (earlier != 0 ? earlier * row_s : 0)) / kDaySeconds;
  read_band(file, settings.header);
  overrule(header, settings.header);
  validate(header);
  require_packable(header);
  cautions.push_back(drop_impossible_position(header));
  read_packing(file, settings);

  rows = place_rows(file, row_s);
  rows_cut_off = std::max<Index>(file.claimed_rows() - file.whole_rows(), 0);
  if (file.whole_rows() > file.claimed_rows())
    cautions.push_back(
        fmt::format("NAXIS2 is {}, but it holds {} rows", file.claimed_rows(), file.whole_rows()));
  header.spectra = std::ssize(rows) * row_spectra;
}

}  // namespace beamsift::io
