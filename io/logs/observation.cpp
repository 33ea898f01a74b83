#include "io/logs/observation.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <numeric>

#include "io/sources/beam_gathering.hpp"

namespace beamsift::io {
namespace {

// Ids are stored, so the texts that they are made from must stay the same for the same search in every
// release. This gives the values of the settings that release 0.1 had, each after a space.
std::string values_text(const Fields& fields) {
  std::string text;
  for (const Field& field : fields) {
    if (field.in_id == InId::always && field.as<std::vector<SkyPosition>>() == nullptr)
      text += ' ' + field.text();
  }
  return text;
}

// Names each newer setting that is not at its default.
std::string changes_text(const SettingGroup& group) {
  std::string text;
  for (const Field& field : group.changed) {
    if (field.in_id == InId::unless_default)
      text += fmt::format("|{}.{} {}", group.name, field.name, field.text());
  }
  return text;
}

// Returns the text of all settings but the beams', as they apply to that kind of search.
std::string search_identity(SearchSettings search, const SearchKind& kind) {
  std::string identity = kind.name + values_text(kind.settings_fields(search)) + '|' +
                         values_text(fields_of(search.samples)).substr(1);
  for (const Mask& mask : search.masks)
    identity += fmt::format("|mask {} {} {}", static_cast<int>(mask.unit), mask.from, mask.to);
  if (search.injection) {
    InjectionSettings plain;
    const Fields defaults = injection_fields(plain, search, &kind);
    SettingGroup group{"injection", injection_fields(*search.injection, search, &kind)};
    std::ranges::copy_if(group.fields, std::back_inserter(group.changed), [&](const Field& field) {
      return field.text() != find_field(defaults, field.name)->text();
    });
    identity += "|injection" + values_text(group.fields) + changes_text(group);
  }
  for (const SettingGroup& group : setting_groups(search)) {
    if (group.kind == &kind || (group.kind == nullptr && group.name != "beams"))
      identity += changes_text(group);
  }
  return identity;
}

// Returns the text of the beams' settings. It is empty for the defaults, and for one beam.
std::string beams_identity(SearchSettings search, std::size_t count) {
  const std::vector<SettingGroup> groups = setting_groups(search);
  const SettingGroup& beams = *std::ranges::find(groups, "beams", &SettingGroup::name);
  if (count < 2 || beams.changed.empty()) return {};
  return "|beams" + values_text(beams.fields) + find_field(beams.fields, "positions")->text() +
         changes_text(beams);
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
  std::string identity = beams_identity(settings, 2);
  for (const SearchKind* kind : search_kinds())
    identity +=
        fmt::format(" {} {}", settings.requested.contains(kind->name), search_identity(settings, *kind));
  return digest(identity);
}

const SearchKind& Observation::kind() const {
  return first_header() != nullptr ? choose_search_kind(*first_header(), settings) : *search_kinds().front();
}

Observation::Observation(const std::vector<std::filesystem::path>& paths,
                         std::vector<std::optional<Header>> beams, const SearchSettings& search)
    : headers(std::move(beams)), beam_numbers(headers.size()), settings(search) {
  for (const std::filesystem::path& path : paths) inputs.push_back(full_path(path));
  std::iota(beam_numbers.begin(), beam_numbers.end(), 0);
}

Observation::Observation(const std::string& input, const std::string& distinction,
                         const std::vector<Header>& beams, const SearchSettings& search)
    : Observation({}, {beams.begin(), beams.end()}, search) {
  inputs = {input};
  std::string identity = fmt::format("|{}|{}", input, distinction);
  for (const Header& header : beams)
    identity += fmt::format("|{} {}", header.beam_number.value_or(-1), header.source);
  id = id_with(identity);
  if (!beams.empty()) number_declared_beams();
}

// A file that could not be opened enters the id only by its name and size. So it gets another id, and is
// searched, once it can be opened.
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
  return digest(search_identity(settings, kind()) + beams_identity(settings, beams));
}

std::string Observation::id_with(const std::string& inputs_identity) const {
  std::string identity = search_identity(settings, kind()) + inputs_identity;
  for (const std::optional<Header>& header : headers) {
    identity += '|';
    if (!header) continue;
    identity +=
        fmt::format("{} {} {} {} {} {}", header->start_mjd, header->spectrum_s, header->first_channel_mhz,
                    header->channel_step_mhz, header->channels, header->spectra);
  }
  return digest(identity + beams_identity(settings, headers.size()));
}

// A beam that came alone has the number 0 whichever it is, so a list of several positions says nothing about
// it.
std::optional<SkyPosition> Observation::position_of(Index beam, double time_s) const {
  const std::vector<SkyPosition>& configured = settings.beams.positions;
  if (beam_numbers.at(beam) < std::ssize(configured) && (headers.size() > 1 || configured.size() == 1))
    return configured[beam_numbers[beam]];
  if (const std::optional<SkyPosition> pointed = pointings->at(beam, time_s)) return pointed;
  const std::optional<Header>& header = headers[beam];
  if (!header || !header->ra_deg || !header->dec_deg) return std::nullopt;
  return SkyPosition{*header->ra_deg, *header->dec_deg};
}

void Observation::number_declared_beams() {
  std::vector<Header> opened;
  for (const std::optional<Header>& header : headers) {
    if (header) opened.push_back(*header);
  }
  declared_ = opened.size() > 1 && opened.size() == headers.size();
  if (declared_) beam_numbers = beam_places(opened);
}

std::vector<Index> Observation::numbers_of(const std::set<Index>& beams) const {
  std::vector<Index> numbers(beams.size());
  std::ranges::transform(beams, numbers.begin(), [&](Index beam) { return beam_numbers.at(beam); });
  return numbers;
}

std::vector<Index> Observation::absent_beams() const {
  std::vector<Index> absent;
  for (Index place = 0; declared_ && place < first_header()->beam_count; ++place) {
    if (!std::ranges::binary_search(beam_numbers, place)) absent.push_back(place);
  }
  return absent;
}

const Header* Observation::first_header() const {
  const auto opened = std::ranges::find_if(headers, [](const auto& header) { return header.has_value(); });
  return opened == headers.end() ? nullptr : &**opened;
}

}  // namespace beamsift::io
