#include "io/products/tables.hpp"

#include <spdlog/spdlog.h>

#include <boost/algorithm/string/replace.hpp>

#include <deque>
#include <map>

#include "io/file.hpp"
#include "io/plots/plots.hpp"
#include "io/products/candidate_mask.hpp"
#include "io/products/candidate_samples.hpp"
#include "io/products/exports.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/spliced.hpp"
#include "pipeline/core/text.hpp"
#include "pipeline/drift/fields.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::io {
namespace {

std::string tone_columns(const Candidate& candidate) {
  return fmt::format("{:16.7f} {:+11.4f} {:9.1f} {:9.1f} {:9.1f}", candidate.frequency_mhz,
                     tone_of(candidate).drift_hz_s, candidate.snr, tone_of(candidate).width_hz,
                     candidate.time_s);
}

std::string pulse_columns(const Candidate& candidate) {
  const PulseValues& pulse = pulse_of(candidate);
  return fmt::format("{:12.4f} {:9.2f} {:8.1f} {:9.3f} {:9.1f} {:9.1f}", candidate.time_s, pulse.dm,
                     candidate.snr, 1e3 * pulse.width_s, pulse.band_low_mhz, pulse.band_high_mhz);
}

std::string common_columns(const Candidate& candidate) {
  return fmt::format("{:12.4f} {:16.7f} {:9.1f}", candidate.time_s, candidate.frequency_mhz, candidate.snr);
}

// Writes the candidate's mask for your_candmaker.py, which numbers the channels as a file with that header
// stores them. Returns the path, which is empty if the mask is or the folder cannot be written.
std::string write_channel_mask(const std::filesystem::path& directory, const LoggedObservation& observation,
                               const Candidate& candidate, const Header& header) try {
  std::vector<Range> stored;
  for (const Range& masked : candidate_mask(observation, candidate, header)) {
    for (const ChannelRun& run : stored_runs(header, masked)) stored.push_back(run.stored);
  }
  const std::string text = channel_list(stored);
  if (text.empty()) return {};
  // Files are named by what they hold, so all the candidates with one mask share a file.
  const std::filesystem::path path = std::filesystem::absolute(directory) / "masks" / (digest(text) + ".txt");
  if (!std::filesystem::exists(path)) write_file(path, text);
  return path;
} catch (const std::system_error& error) {
  static std::atomic_flag warned;
  if (!warned.test_and_set()) spdlog::warn("{}; chan_mask_path is left empty", error.what());
  return {};
}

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

std::string csv_cell(const Field& field) {
  if (const auto* text = field.as<std::string>()) return csv_cell(*text);
  if (const auto* number = field.as<double>()) return std::isnan(*number) ? "" : fmt::to_string(*number);
  std::string cell;
  if (const auto* beams = field.as<std::vector<BeamSnr>>()) {
    for (const auto& [beam, snr] : *beams) cell += fmt::format("{}{}={}", cell.empty() ? "" : " ", beam, snr);
  } else if (const Json value = value_of(field); !value.is_null()) {
    cell = value.is_string() ? value.get<std::string>() : quoted_if_needed(value.dump());
  }
  return cell;
}

// Programs may read the CSV by position, so these columns keep their places. Any other field comes after
// them. Add its name to the end of this list before it is released, or a later field could move it.
constexpr std::array kPlacedColumns{"id",
                                    "observation",
                                    "kind",
                                    "verdict",
                                    "reason",
                                    "snr",
                                    "beam",
                                    "beams",
                                    "source",
                                    "ra_deg",
                                    "dec_deg",
                                    "time_s",
                                    "mjd",
                                    "utc",
                                    "frequency_mhz",
                                    "drift_hz_s",
                                    "width_hz",
                                    "duration_s",
                                    "track_id",
                                    "dm",
                                    "width_s",
                                    "band_low_mhz",
                                    "band_high_mhz",
                                    "valid_fraction",
                                    "group",
                                    "evidence",
                                    "dm_error",
                                    "time_error_s",
                                    "drift_error_hz_s",
                                    "mjd_barycentric",
                                    "frequency_barycentric_mhz",
                                    "known",
                                    "label",
                                    "fluence_jy_ms",
                                    "flux_w_m2"};

// Returns the fields of every kind, so that one file can hold them all.
std::vector<std::string> csv_columns() {
  std::deque<Candidate> blanks;
  Fields own;
  for (const SearchKind* kind : search_kinds())
    std::ranges::copy(kind->candidate_fields(blanks.emplace_back()), std::back_inserter(own));
  std::vector<std::string> names(kPlacedColumns.begin(), kPlacedColumns.end());
  for (const Field& field : fields_of(blanks.emplace_back(), own)) {
    if (field.in_csv && std::ranges::count(names, field.name) == 0) names.emplace_back(field.name);
  }
  return names;
}

}  // namespace

// Neither export format has a verdict. A tone that is interference is exported all the same, since it must
// still veto from an OFF scan.
const KindProducts& products_of(const SearchKind& kind) {
  static const std::map<std::string, KindProducts> by_name{
      {"drift",
       {"   frequency_mhz  drift_hz_s       snr  width_hz    time_s", tone_columns, plot_tone, "Tones",
        "drift (Hz/s)", "dat", "candidate,rfi"}},
      {"pulse",
       {"      time_s        dm      snr  width_ms   low_mhz  high_mhz", pulse_columns, plot_pulse, "Pulses",
        "DM (pc/cm³)", "cand", "candidate", true}}};
  static const KindProducts plain{"      time_s    frequency_mhz       snr", common_columns};
  const auto found = by_name.find(kind.name);
  return found == by_name.end() ? plain : found->second;
}

const SearchKind* kind_exported_as(std::string_view format) {
  const auto found = std::ranges::find(
      search_kinds(), format, [](const SearchKind* kind) { return products_of(*kind).export_format; });
  return found == search_kinds().end() ? nullptr : *found;
}

std::string table_heading(const Candidate& candidate) {
  return fmt::format("{} beam  verdict    ", products_of(*candidate.kind).heading);
}

std::string table_row(const Candidate& candidate) {
  return fmt::format("{} {:>4}  {:<9}  ", products_of(*candidate.kind).row(candidate), candidate.beam_name(),
                     candidate.verdict_name());
}

std::string csv_heading() { return fmt::format("{}\n", fmt::join(csv_columns(), ",")); }

std::string csv_row(Candidate candidate) {
  static const std::vector<std::string> columns = csv_columns();
  Fields fields = fields_of(candidate);
  fields.push_back({"label", &candidate.label});
  std::string row;
  for (const std::string& column : columns) {
    if (const Field* field = find_field(fields, column)) row += csv_cell(*field);
    row += ',';
  }
  row.back() = '\n';
  return row;
}

std::string fetch_row(const std::filesystem::path& directory, const LoggedObservation& observation,
                      const Candidate& candidate) {
  const auto [files, source] = open_samples(directory, observation, candidate);
  const std::filesystem::path extension = files.front().extension();
  if (files.size() > 1 || (extension != ".fil" && extension != ".fits" && extension != ".sf"))
    throw InputError("it has no cut-out, and its input is not one .fil, .fits or .sf file");
  const Header& header = source->header();
  const double dm = pulse_of(candidate).dm;
  // The candmaker dedisperses to the first channel, which in an ascending band is the lowest.
  const double time_s = seconds_into(header, candidate.mjd) +
                        dispersion_delay_s(observation.settings.of<PulseSettings>().dispersion_constant, dm,
                                           header.first_channel_mhz, candidate.frequency_mhz);
  // A path keeps its true bytes, since a program will open it. It is absolute, so it is no formula.
  return fmt::format("{},{},{},{},{},1,{},1\n", quoted_if_needed(std::filesystem::absolute(files.front())),
                     candidate.snr, std::round(1e6 * time_s) / 1e6, width_exponent(candidate, header), dm,
                     quoted_if_needed(write_channel_mask(directory, observation, candidate, header)));
}

}  // namespace beamsift::io
