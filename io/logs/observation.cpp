#include "io/logs/observation.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <numeric>

#include "io/sources/beam_gathering.hpp"

namespace beamsift::io {
namespace {

std::string flag_text(std::optional<bool> flag) { return flag ? fmt::format("{}", *flag) : "null"; }

// Nothing for the defaults.
std::string reading_identity(const SampleSettings& samples) {
  const auto text = [](const SampleSettings& any) {
    const HeaderSettings& header = any.header;
    std::string identity =
        fmt::format("|reading {} {} {}", static_cast<int>(any.bit_order), static_cast<int>(any.product_order),
                    static_cast<int>(header.sideband));
    for (const std::optional<double>& value :
         {header.first_channel_mhz, header.channel_step_mhz, header.spectrum_s, header.start_mjd,
          header.ra_deg, header.dec_deg, header.reference_dm})
      identity += fmt::format(" {}", value.value_or(NAN));
    return identity;
  };
  return text(samples) == text({}) ? std::string() : text(samples);
}

bool is_for_drift(const SearchSettings& search, const Header* header) {
  return header == nullptr || search.wants_drift(*header);
}

// Ids are stored, so this text must stay the same for the same search in every release.
std::string search_identity(const SearchSettings& search, bool for_drift) {
  const DriftSettings& drift = search.drift;
  const PulseSettings& pulse = search.pulse;
  std::string identity =
      for_drift ? fmt::format("drift {} {} {} {} {} {} {}", drift.max_rate_hz_s, drift.snr, drift.window_s,
                              drift.max_width_channels, drift.coarse_size, flag_text(drift.dc_spike),
                              drift.max_seeds)
                : fmt::format("pulse {} {} {} {} {} {} {} {} {}", pulse.dm_min, pulse.dm_max, pulse.snr,
                              pulse.max_width_s, pulse.tolerance, pulse.dispersion_constant, pulse.rfi_dm,
                              pulse.clean, pulse.max_seeds);
  identity +=
      fmt::format("|{} {}", flag_text(search.samples.is_signed), static_cast<int>(search.samples.intensity));
  for (const Mask& mask : search.masks)
    identity += fmt::format("|mask {} {} {}", static_cast<int>(mask.unit), mask.from, mask.to);
  if (search.injection) identity += search.injection->identity(for_drift);
  return identity + reading_identity(search.samples);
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

}  // namespace

std::filesystem::path full_path(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path canonical = std::filesystem::canonical(path, error);
  return error ? path : canonical;
}

std::string file_identity(const std::filesystem::path& file, const std::string& name) {
  struct stat status {};
  stat(file.c_str(), &status);
  return fmt::format("{}{}{} {} {}", name, '\0', status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

std::string digest(const std::string& identity) {
  std::string digits = to_string(boost::uuids::name_generator_sha1(boost::uuids::ns::oid())(identity));
  std::erase(digits, '-');
  return digits.substr(0, 16);
}

std::string digest(const SearchSettings& settings) {
  return digest(fmt::format("{} {} {} {} {}", settings.drift_requested, settings.pulse_requested,
                            search_identity(settings, true), search_identity(settings, false),
                            beams_identity(settings.beams, 2)));
}

Observation::Observation(const std::vector<std::filesystem::path>& paths,
                         std::vector<std::optional<Header>> beams, const SearchSettings& search)
    : headers(std::move(beams)), places(headers.size()), settings(search) {
  for (const std::filesystem::path& path : paths) inputs.push_back(full_path(path));
  std::iota(places.begin(), places.end(), 0);
}

Observation::Observation(const std::string& input, const std::string& distinction,
                         const std::vector<Header>& beams, const SearchSettings& search)
    : Observation({}, {beams.begin(), beams.end()}, search) {
  inputs = {input};
  std::string identity = fmt::format("|{}|{}", input, distinction);
  for (const Header& header : beams)
    identity += fmt::format("|{} {}", header.beam_number.value_or(-1), header.source);
  id = id_with(identity);
  if (!beams.empty()) place_declared_beams();
}

// A file that could not be opened has only its name and its size, so that it is tried again once it can be.
std::string Observation::content_id() const {
  std::string identity = "|content";
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    std::error_code absent;
    identity += content.at(i).empty()
                    ? fmt::format("|{} {}", inputs[i], std::filesystem::file_size(inputs[i], absent))
                    : '|' + content[i];
  }
  return id_with(identity);
}

std::string Observation::first_release_id(std::span<const std::filesystem::path> files,
                                          std::span<const std::string> names) const {
  std::string identity;
  for (std::size_t i = 0; i < files.size(); ++i) identity += '|' + file_identity(files[i], names[i]);
  return id_with(identity);
}

std::string Observation::settings_digest(std::size_t beams) const {
  return digest(search_identity(settings, is_for_drift(settings, first_header())) +
                beams_identity(settings.beams, beams));
}

std::string Observation::id_with(const std::string& inputs_identity) const {
  std::string identity = search_identity(settings, is_for_drift(settings, first_header())) + inputs_identity;
  for (const std::optional<Header>& header : headers) {
    identity += '|';
    if (!header) continue;
    identity +=
        fmt::format("{} {} {} {} {} {}", header->start_mjd, header->spectrum_s, header->first_channel_mhz,
                    header->channel_step_mhz, header->channels, header->spectra);
  }
  return digest(identity + beams_identity(settings.beams, headers.size()));
}

// A beam that came alone has the number 0 whichever it is, so a list for several says nothing about it.
std::optional<SkyPosition> Observation::position_of(Index beam, double time_s) const {
  const std::vector<SkyPosition>& configured = settings.beams.positions;
  if (places.at(beam) < std::ssize(configured) && (headers.size() > 1 || configured.size() == 1))
    return configured[places[beam]];
  if (const std::optional<SkyPosition> pointed = pointings->at(beam, time_s)) return pointed;
  const std::optional<Header>& header = headers[beam];
  if (!header || !header->ra_deg || !header->dec_deg) return std::nullopt;
  return SkyPosition{*header->ra_deg, *header->dec_deg};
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
