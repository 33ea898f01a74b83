#include "io/products/exports.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "io/file.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"
#include "pipeline/drift/fields.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::io {
namespace {

// turboSETI splits its heading at colons and tabs.
std::string dat_text(std::string_view text) {
  std::string plain = printable(as_logged(text));
  std::ranges::replace(plain, ':', '_');
  return plain;
}

// Writes hours or degrees as 12h30m05.25s, with that letter for the unit.
std::string sexagesimal(double value, char unit) {
  const Index ticks = std::isnan(value) ? 0 : std::llround(std::abs(value) * 3600e4);
  const Index seconds = ticks / 10000;
  return fmt::format("{}{}{}{:02}m{:02}{}s", value < 0 ? "-" : "", seconds / 3600, unit, seconds / 60 % 60,
                     seconds % 60, fmt::format("{:g}", static_cast<double>(ticks % 10000) / 1e4).substr(1));
}

constexpr std::string_view kExports = "exports";

bool is_exported(const Repeats::Signal& signal) {
  if (products_of(*signal.candidate.kind).export_format == "dat")
    return signal.candidate.verdict != Verdict::injection;
  return signal.candidate.is_candidate() && signal.is_shown(CandidateFilter().or_verdicts("candidate"));
}

}  // namespace

std::string dat_heading(const LoggedObservation& observation, Index beam_index, const Candidate* candidate) {
  const Header& header = observation.header;
  const std::vector<std::filesystem::path> files = observation.files_of(beam_index);
  const bool own = candidate != nullptr && candidate->beam != kBeamMean;
  // A stream's length is not known while its file is written.
  const Index spectra = files.empty() ? observation.window_spectra : header.spectra;
  return fmt::format(
      "# -------------------------- o --------------------------\n"
      "# File ID: {} \n"
      "# -------------------------- o --------------------------\n"
      "# Source:{}\n"
      "# MJD: {:18.12f}\tRA: {}\tDEC: {}\n"
      "# DELTAT: {:10.6f}\tDELTAF(Hz): {:10.6f}\tmax_drift_rate: {:10.6f}\tobs_length: {:10.6f}\n"
      "# --------------------------\n"
      "# Top_Hit_# \tDrift_Rate \tSNR \tUncorrected_Frequency \tCorrected_Frequency \tIndex \tfreq_start \t"
      "freq_end \tSEFD \tSEFD_freq \tCoarse_Channel_Number \tFull_number_of_hits \t\n"
      "# --------------------------\n",
      dat_text(files.empty() ? observation.id : files.front().filename().string()),
      dat_text(own ? candidate->source : header.source), header.start_mjd,
      sexagesimal((own ? candidate->ra_deg : header.ra_deg.value_or(0)) / 15, 'h'),
      sexagesimal(own ? candidate->dec_deg : header.dec_deg.value_or(0), 'd'), header.spectrum_s,
      header.channel_step_mhz * 1e6, observation.max_rate_hz_s,
      static_cast<double>(spectra) * header.spectrum_s);
}

std::string dat_row(const LoggedObservation& observation, const Candidate& candidate, Index number) {
  const ToneValues& tone = tone_of(candidate);
  const Header& header = observation.header;
  const double mhz =
      candidate.frequency_mhz - 1e-6 * tone.drift_hz_s * (candidate.time_s - header.spectrum_s / 2);
  const Index channel = std::clamp<Index>(std::llround(header.channel_at(mhz)), 0, header.channels - 1);
  const Index coarse_size = std::max<Index>(observation.coarse_size, 1);
  // Half of the band that a track through this tone may cross, signed like the channels' step.
  const double half_mhz = std::copysign(
      0.5e-6 * std::max(observation.max_rate_hz_s * tone.duration_s, tone.width_hz), header.channel_step_mhz);
  return fmt::format(
      "{:06}\t{:10.6f}\t{:10.6f}\t{:14.6f}\t{:14.6f}\t{}\t{:14.6f}\t{:14.6f}\t0.0\t{:14.6f}\t{}\t1\t\n",
      number, tone.drift_hz_s, candidate.snr, mhz, mhz, channel % coarse_size, mhz - half_mhz, mhz + half_mhz,
      0.0, channel / coarse_size);
}

Index width_exponent(const Candidate& candidate, const Header& header) {
  return std::llround(std::log2(std::max(1.0, pulse_of(candidate).width_s / header.spectrum_s)));
}

std::string cand_row(const LoggedObservation& observation, const Candidate& candidate) {
  const PulseValues& pulse = pulse_of(candidate);
  const Header& header = observation.header;
  const auto time_s = [&](double widths) { return std::max(0.0, candidate.time_s + widths * pulse.width_s); };
  const auto sample = [&](double widths) { return std::floor(time_s(widths) / header.spectrum_s); };
  return fmt::format("{:.3f}\t{:.0f}\t{:.6f}\t{}\t{:.0f}\t{:.3f}\t1\t{:.0f}\t{:.0f}\n", candidate.snr,
                     sample(0), time_s(0), width_exponent(candidate, header), pulse.dm, pulse.dm,
                     sample(-0.5), sample(0.5));
}

ExportFiles::ExportFiles(const std::filesystem::path& folder, LoggedObservation observation,
                         Filtering filtering)
    : folder_(folder / file_name_for(observation.id)),
      observation_(std::move(observation)),
      filtering_(std::move(filtering)) {}

// The mark is outside the observation's folder, since other programs may take every file in that.
std::filesystem::path ExportFiles::mark_of(Index beam_index) const {
  return folder_.parent_path() / fmt::format(".filtered-{}-{}", folder_.filename().string(), beam_index);
}

void ExportFiles::require_replaceable(Index beam_index) const {
  if (!is_filtered(beam_index) || filtering_.replace || !std::filesystem::exists(path_of(beam_index)) ||
      std::filesystem::exists(mark_of(beam_index)))
    return;
  throw UsageError(
      fmt::format("{}: it is a full export, and these filters would change its rows; choose another folder, "
                  "or add --replace",
                  path_of(beam_index).string()));
}

// turboSETI pairs a .dat with the input of the same stem.
std::filesystem::path ExportFiles::path_of(Index beam_index) const {
  const Index beam = observation_.beams.at(beam_index);
  if (!is_dat()) {
    std::string start = utc(observation_.header.start_mjd, 0).substr(0, 19);
    std::ranges::replace(start, 'T', '-');
    return folder_ / fmt::format("{}_{:02}.cand", start, beam + 1);
  }
  const auto stem_of = [&](Index any) {
    const std::vector<std::filesystem::path> files = observation_.files_of(any);
    return files.empty() ? std::string("stream") : files.front().stem().string();
  };
  const std::string stem = stem_of(beam_index);
  for (Index other = 0; other < std::ssize(observation_.beams); ++other) {
    if (other != beam_index && stem_of(other) == stem)
      return folder_ / fmt::format("{}_beam{}.dat", stem, beam);
  }
  return folder_ / (stem + ".dat");
}

ExportFiles::BeamFile& ExportFiles::open(Index beam_index, const Candidate* candidate) {
  const auto [file, fresh] = files_.try_emplace(beam_index);
  if (fresh && is_dat()) file->second.unwritten = dat_heading(observation_, beam_index, candidate);
  return file->second;
}

void ExportFiles::add(const Candidate& candidate) {
  constexpr Index kRowsAtOnce = 10000;
  BeamFile& file = open(observation_.beam_index_of(candidate), &candidate);
  ++file.rows;
  file.unwritten +=
      is_dat() ? dat_row(observation_, candidate, file.rows) : cand_row(observation_, candidate);
  if (++unwritten_rows_ >= kRowsAtOnce) flush();
}

void ExportFiles::flush() {
  unwritten_rows_ = 0;
  for (auto& [beam_index, file] : files_) {
    if (!file.begun) {
      require_replaceable(beam_index);
      if (is_filtered(beam_index))
        write_file(mark_of(beam_index), {});
      else
        std::filesystem::remove(mark_of(beam_index));
      write_file(path_of(beam_index), file.unwritten);
    } else if (!file.unwritten.empty()) {
      File(path_of(beam_index), O_WRONLY | O_APPEND).append_whole(file.unwritten);
    }
    file.begun = true;
    std::string().swap(file.unwritten);
  }
}

void ExportFiles::finish(const CandidateFilter& filter) {
  for (Index beam_index = 0; beam_index < std::ssize(observation_.beams); ++beam_index) {
    if (filter.admits_beam(observation_.beams[beam_index])) open(beam_index, nullptr);
  }
  flush();
}

std::vector<std::filesystem::path> ExportFiles::paths() const {
  std::vector<std::filesystem::path> paths(files_.size());
  std::ranges::transform(files_, paths.begin(), [&](const auto& file) { return path_of(file.first); });
  return paths;
}

void LiveExports::add_logged(ExportFiles& files, const std::string& observation) const {
  output_.for_each_candidate(observation, [&](const Candidate& candidate) {
    if (is_exported(repeats_.signal_of(candidate))) files.add(candidate);
  });
}

void LiveExports::owe(const LoggedObservation& observation, const std::exception* error) {
  const std::lock_guard lock(mutex_);
  owed_.insert_or_assign(observation.id, observation);
  if (error != nullptr && !fault_.set(fmt::format("an export could not be written: {}", error->what())))
    spdlog::warn("{}; trying again", *fault());
}

void LiveExports::rewrite(const LoggedObservation& observation) try {
  if (!wanted(observation)) return;
  const std::lock_guard lock(write_mutex_);
  ExportFiles files(output_.directory() / kExports, observation);
  add_logged(files, observation.id);
  files.finish();
} catch (const std::runtime_error& error) {
  owe(observation, &error);
}

void LiveExports::catch_up() {
  std::unique_lock lock(mutex_);
  const std::map<std::string, LoggedObservation> owed = std::exchange(owed_, {});
  lock.unlock();
  for (const auto& [id, observation] : owed) rewrite(observation);
  lock.lock();
  if (owed_.empty() && fault_.set(std::nullopt)) spdlog::info("all exports are written again");
}

LiveExports::Entry::Entry(LiveExports& exports, LoggedObservation observation)
    : exports_(exports), observation_(std::move(observation)) {
  if (!exports.wanted(observation_)) return;
  {
    const std::scoped_lock lock(exports.write_mutex_, exports.mutex_);
    exports.owed_.erase(observation_.id);
  }
  files_.emplace(exports.output_.directory() / kExports, observation_);
  write_or_owe([&](ExportFiles& files) { exports.add_logged(files, observation_.id); });
}

void LiveExports::Entry::write_or_owe(const std::function<void(ExportFiles&)>& write) try {
  if (files_) write(*files_);
} catch (const std::system_error& error) {
  files_.reset();
  exports_.owe(observation_, &error);
}

void LiveExports::Entry::add(const Repeats::Signal& signal) {
  if (files_ && is_exported(signal)) write_or_owe([&](ExportFiles& files) { files.add(signal.candidate); });
}

void LiveExports::Entry::flush() {
  if (!files_ && exports_.wanted(observation_)) exports_.owe(observation_, nullptr);
  write_or_owe([](ExportFiles& files) { files.flush(); });
}

void LiveExports::Entry::finish() {
  if (!files_) exports_.rewrite(observation_);
  write_or_owe([](ExportFiles& files) { files.finish(); });
}

}  // namespace beamsift::io
