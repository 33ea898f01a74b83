#include "io/products/tables.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "io/products/candidate_samples.hpp"
#include "io/products/exports.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"
#include "pipeline/cutout/excerpt.hpp"

namespace beamsift::io {
namespace {

std::string quoted_if_needed(const std::string& cell) {
  if (cell.find_first_of(",;\"\r\n") == std::string::npos) return cell;
  return '"' + boost::replace_all_copy(cell, "\"", "\"\"") + '"';
}

// A spreadsheet takes a cell for a formula by its first character, unless an apostrophe comes before it.
std::string csv_cell(const std::string& text) {
  std::string cell = printable(text);
  if (const std::size_t first = cell.find_first_not_of(' ');
      first != std::string::npos && std::string_view("=+-@").find(cell[first]) != std::string_view::npos)
    cell.insert(cell.begin(), '\'');
  return quoted_if_needed(cell);
}

// Its true bytes, since a program will open it. It is absolute, so it is no formula.
std::string csv_cell(const std::filesystem::path& path) {
  return quoted_if_needed(std::filesystem::absolute(path).string());
}

std::string csv_cell(double number) { return std::isnan(number) ? std::string() : fmt::to_string(number); }

template <class... Values>
std::string csv_line(const Values&... values) {
  std::string row;
  ((row += csv_cell(values), row += ','), ...);
  row.back() = '\n';
  return row;
}

}  // namespace

std::string table_heading(const LoggedLine& line) {
  return (line.pulse() ? fmt::format("{:>12} {:>9} {:>8} {:>9} {:>9} {:>9}", "time_s", "dm", "snr",
                                     "width_ms", "low_mhz", "high_mhz")
                       : fmt::format("{:>16} {:>11} {:>9} {:>9} {:>9}", "frequency_mhz", "drift_hz_s", "snr",
                                     "width_hz", "time_s")) +
         " beam  verdict    ";
}

std::string table_row(const LoggedLine& line) {
  return (line.pulse() ? fmt::format("{:12.4f} {:9.2f} {:8.1f} {:9.3f} {:9.1f} {:9.1f}", line.time_s, line.dm,
                                     line.snr, 1e3 * line.width_s, line.band_low_mhz, line.band_high_mhz)
                       : fmt::format("{:16.7f} {:+11.4f} {:9.1f} {:9.1f} {:9.1f}", line.frequency_mhz,
                                     line.drift_hz_s, line.snr, line.width_hz, line.time_s)) +
         fmt::format(" {:>4}  {:<9}  ", line.beam ? std::to_string(*line.beam) : "mean",
                     printable(line.verdict));
}

std::string csv_heading() {
  return "id,observation,kind,verdict,reason,snr,beam,beams,source,ra_deg,dec_deg,time_s,mjd,utc,frequency_"
         "mhz,"
         "drift_hz_s,width_hz,duration_s,track_id,dm,width_s,band_low_mhz,band_high_mhz,valid_fraction\n";
}

std::string csv_row(const LoggedLine& line) {
  std::string beams;
  for (const BeamSnr& beam : line.beams)
    beams += fmt::format("{}{}={}", beams.empty() ? "" : " ", beam.beam, beam.snr);
  return csv_line(line.id, line.observation, line.kind, line.verdict, line.reason, line.snr,
                  line.beam ? std::to_string(*line.beam) : std::string(), beams, line.source, line.ra_deg,
                  line.dec_deg, line.time_s, line.mjd, line.utc, line.frequency_mhz, line.drift_hz_s,
                  line.width_hz, line.duration_s, line.track_id, line.dm, line.width_s, line.band_low_mhz,
                  line.band_high_mhz, line.valid_fraction);
}

std::string fetch_row(const std::filesystem::path& directory, const LoggedObservation& observation,
                      const LoggedLine& line) {
  const auto [files, source] = open_samples(directory, observation, line);
  const std::filesystem::path extension = files.front().extension();
  if (files.size() > 1 || (extension != ".fil" && extension != ".fits" && extension != ".sf"))
    throw InputError("it has no cut-out, and its input is not one .fil, .fits or .sf file");
  const Header& header = source->header();
  // It dedisperses to the first channel, which in an ascending band is the lowest.
  const double time_s =
      seconds_into(header, line.mjd) + dispersion_delay_s(observation.dispersion_constant, line.dm,
                                                          header.first_channel_mhz, line.frequency_mhz);
  return csv_line(files.front(), line.snr, std::round(1e6 * time_s) / 1e6,
                  std::to_string(width_exponent(line, header)), line.dm, 1.0, std::string(), 1.0);
}

}  // namespace beamsift::io
