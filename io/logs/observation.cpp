#include "io/logs/observation.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <numeric>

#include "pipeline/data/beam_gathering.hpp"

namespace beamsift::io {
namespace {

std::string flag_text(std::optional<bool> flag) { return flag ? fmt::format("{}", *flag) : "null"; }

// Ids are stored, so this text must stay the same for the same search in every release.
std::string search_identity(const SearchSettings& search, const Header* header) {
  const DriftSettings& drift = search.drift;
  const PulseSettings& pulse = search.pulse;
  std::string identity =
      header == nullptr || search.wants_drift(*header)
          ? fmt::format("drift {} {} {} {} {} {} {}", drift.max_rate_hz_s, drift.snr, drift.window_s,
                        drift.max_width_channels, drift.coarse_size, flag_text(drift.dc_spike),
                        drift.max_seeds)
          : fmt::format("pulse {} {} {} {} {} {} {} {} {}", pulse.dm_min, pulse.dm_max, pulse.snr,
                        pulse.max_width_s, pulse.tolerance, pulse.dispersion_constant, pulse.rfi_dm,
                        pulse.clean, pulse.max_seeds);
  identity +=
      fmt::format("|{} {}", flag_text(search.samples.is_signed), static_cast<int>(search.samples.intensity));
  for (const Mask& mask : search.masks)
    identity += fmt::format("|mask {} {} {}", static_cast<int>(mask.unit), mask.from, mask.to);
  if (search.injection)
    identity += search.injection->identity(header == nullptr || search.wants_drift(*header));
  return identity;
}

// Nothing for the defaults, nor for one beam.
std::string beams_identity(const BeamSettings& beams, std::size_t count) {
  const auto text = [](const BeamSettings& any) {
    std::string identity = fmt::format("|beams {} {} {} {} {}", any.coincidence, any.cancel,
                                       any.neighbour_deg, any.max_beams, any.incoherent.value_or(-1));
    for (const auto& [ra_deg, dec_deg] : any.positions) identity += fmt::format(" {} {}", ra_deg, dec_deg);
    return identity;
  };
  return count < 2 || text(beams) == text({}) ? std::string() : text(beams);
}

std::filesystem::path full_path(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path canonical = std::filesystem::canonical(path, error);
  return error ? path : canonical;
}

}  // namespace

std::string file_identity(const std::filesystem::path& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return fmt::format("{}{}{} {} {}", full_path(path).string(), '\0', status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

std::string digest(const std::string& identity) {
  std::string digits = to_string(boost::uuids::name_generator_sha1(boost::uuids::ns::oid())(identity));
  std::erase(digits, '-');
  return digits.substr(0, 16);
}

Observation::Observation(const std::vector<std::filesystem::path>& paths,
                         std::vector<std::optional<Header>> beams, const SearchSettings& search)
    : headers(std::move(beams)), settings(search) {
  std::string identity;
  for (const std::filesystem::path& path : paths) {
    inputs.push_back(full_path(path));
    identity += '|' + file_identity(path);
  }
  identify(identity);
}

Observation::Observation(const std::string& input, const std::string& content,
                         const std::vector<Header>& beams, const SearchSettings& search)
    : inputs{input}, headers(beams.begin(), beams.end()), settings(search) {
  std::string identity = fmt::format("|{}|{}", input, content);
  for (const Header& header : beams)
    identity += fmt::format("|{} {}", header.beam_number.value_or(-1), header.source);
  identify(identity);
  if (!beams.empty()) place_declared_beams();
}

void Observation::identify(const std::string& inputs_identity) {
  std::string identity = search_identity(settings, first_header()) + inputs_identity;
  for (const std::optional<Header>& header : headers) {
    identity += '|';
    if (!header) continue;
    identity +=
        fmt::format("{} {} {} {} {} {}", header->start_mjd, header->spectrum_s, header->first_channel_mhz,
                    header->channel_step_mhz, header->channels, header->spectra);
  }
  id = digest(identity + beams_identity(settings.beams, headers.size()));
  places.resize(headers.size());
  std::iota(places.begin(), places.end(), 0);
}

void Observation::place_declared_beams() {
  std::vector<Header> opened;
  for (const std::optional<Header>& header : headers) {
    if (header) opened.push_back(*header);
  }
  declared_ = opened.size() > 1 && opened.size() == headers.size();
  if (declared_) places = beam_places(opened);
}

std::vector<Index> Observation::numbers_of(const std::set<Index>& beams) const {
  std::vector<Index> numbers(beams.size());
  std::ranges::transform(beams, numbers.begin(), [&](Index beam) { return places.at(beam); });
  return numbers;
}

std::vector<Index> Observation::absent_beams() const {
  std::vector<Index> absent;
  for (Index place = 0; declared_ && place < first_header()->beam_count; ++place) {
    if (!std::ranges::binary_search(places, place)) absent.push_back(place);
  }
  return absent;
}

const Header* Observation::first_header() const {
  for (const std::optional<Header>& header : headers) {
    if (header) return &*header;
  }
  return nullptr;
}

}  // namespace beamsift::io
