#include "io/logs/records.hpp"

#include <fmt/chrono.h>

#include <fmt/core.h>
#include <boost/algorithm/hex.hpp>

#include "io/logs/removal_record.hpp"
#include "io/sky/annotation.hpp"
#include "io/sky/sites.hpp"
#include "pipeline/graph/outcome.hpp"
#include "pipeline/graph/search.hpp"
#include "pipeline/injection/injection.hpp"

namespace beamsift::io {
namespace {

constexpr int kSchema = 1;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// Both ends of each range are included, as in the masks that users write.
Json region_record(const Header& header, const Json& beam, Region region, const std::string& reason) {
  const double first_mhz = header.frequency_mhz(static_cast<double>(region.channels.begin));
  const double last_mhz = header.frequency_mhz(static_cast<double>(region.channels.end - 1));
  return {{"beam", beam},
          {"spectra", {region.spectra.begin, region.spectra.end - 1}},
          {"channels", {region.channels.begin, region.channels.end - 1}},
          {"mhz", {std::min(first_mhz, last_mhz), std::max(first_mhz, last_mhz)}},
          {"reason", reason}};
}

Json plan_record(const Search& search, Index spectra) {
  Json record{{"kind", search.kind.name}};
  for (const Search::Figure& figure : search.figures(spectra))
    std::visit([&](const auto& value) { record[figure.first] = value; }, figure.second);
  record["expected_false_alarms"] = rounded(search.expected_false_alarms(spectra), 1e3);
  return record;
}

Json injected_record(const std::string& observation, const Injection& injection) {
  Json record{{"id", fmt::format("{}-i{}", observation, injection.number)},
              {"beam", injection.beam},
              {"snr", injection.snr},
              {"time_s", injection.time_s},
              {"frequency_mhz", injection.frequency_mhz}};
  for (const auto& [name, value] : injection.values) record[name] = value + 0.0;
  record["vetoed"] = injection.vetoed;
  return record;
}

Json canceller_record(const Observation& observation, const CancelReport& report) {
  if (report.patches == 0) return {};
  return {{"cancelled_fraction", rounded(report.cancelled_fraction(), 1e6)},
          {"dead_beams", observation.numbers_of(report.dead)},
          {"identical_beams", observation.numbers_of(report.identical)},
          {"singular_systems", report.singular}};
}

Json positions_record(const Observation& observation) {
  Json positions = Json::array();
  for (Index beam = 0; beam < std::ssize(observation.headers); ++beam) {
    const std::optional<SkyPosition> position = observation.position_of(beam);
    positions.push_back(position ? Json{position->ra_deg, position->dec_deg} : Json());
  }
  return positions;
}

// JSON holds only UTF-8, so any other name is also given in hexadecimal. Returns null if there is no such
// name.
Json input_bytes_record(const std::vector<std::string>& inputs) {
  Json bytes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (as_logged(inputs[i]) != inputs[i]) bytes[i] = boost::algorithm::hex_lower(inputs[i]);
  }
  return bytes;
}

Json digests_record(const std::vector<std::string>& digests) {
  Json record = Json::array();
  for (const std::string& digest : digests) record.push_back(digest.empty() ? Json() : Json(digest));
  return record;
}

template <class Counts, class Names>
Json by_name(const Counts& counts, const Names& names) {
  Json record;
  for (std::size_t i = 0; i < names.size(); ++i) record[std::string(names[i])] = Index{counts[i]};
  return record;
}

constexpr std::string_view kReplacement = "\xef\xbf\xbd";

// Guesses a path from its logged form, in which U+FFFD has replaced the bytes that were not UTF-8.
std::filesystem::path true_name_of(const std::filesystem::path& logged) {
  std::filesystem::path path;
  for (const std::filesystem::path& part : logged) {
    std::vector<std::filesystem::path> alike;
    std::error_code unreadable;
    if (part.string().find(kReplacement) != std::string::npos) {
      for (const auto& entry : std::filesystem::directory_iterator(path, unreadable)) {
        if (to_line(entry.path().filename().string()) == to_line(part.string()))
          alike.push_back(entry.path());
      }
    }
    path = alike.size() == 1 ? alike.front() : path / part;
  }
  return path;
}

// The entries of `not_searched` for the spectra before and after `part`, if the user asked for a part.
Json outside_part_records(const Observation& observation, Range part) {
  Json records = Json::array();
  if (observation.settings.part.whole()) return records;
  const Header& header = *observation.first_header();
  Index longest = 0;
  for (const std::optional<Header>& beam : observation.headers)
    longest = std::max(longest, beam ? beam->spectra : 0);
  for (const Range spectra : {Range{0, part.begin}, Range{part.end, longest}}) {
    if (!spectra.empty())
      records.push_back(region_record(header, Json(), {spectra, {0, header.channels}},
                                      "outside the part that was asked for"));
  }
  return records;
}

Json ratio_record(std::optional<double> ratio) { return ratio ? Json(rounded(*ratio, 1e4)) : Json(); }

}  // namespace

std::string utc(double start_mjd, double offset_s) {
  const Index milliseconds = std::llround(((start_mjd - kUnixEpochMjd) * kDaySeconds + offset_s) * 1e3);
  const Index seconds = floor_div(milliseconds, 1000);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(seconds)),
                     milliseconds - 1000 * seconds);
}

Status status_of(const Json& record) {
  const std::string status = record.value("status", "");
  return status == "complete" ? Status::complete : status == "partial" ? Status::partial : Status::failed;
}

Shard shard_of(const Json& record) {
  const Json shard = record.value("shard", Json());
  return shard.is_null() ? Shard{} : Shard{shard.at(0), shard.at(1)};
}

Json header_record(const Header& header) {
  Json absent = Json::array();
  for (const Range& hole : header.absent_channels) absent.push_back({hole.begin, hole.end - 1});
  Json overruled;
  for (const auto& [key, stated] : header.overruled) overruled[key] = or_null(stated);
  Json record{{"format", header.format},
              {"source", header.source.empty() ? Json() : Json(header.source)},
              {"ra_deg", or_null(header.ra_deg)},
              {"dec_deg", or_null(header.dec_deg)},
              {"telescope_id", or_null(header.telescope_id)},
              {"tstart", header.start_mjd},
              {"utc", utc(header.start_mjd, 0)},
              {"tsamp", header.spectrum_s},
              {"fch1", header.first_channel_mhz},
              {"foff", header.channel_step_mhz},
              {"nchans", header.channels},
              {"nspectra", header.spectra == kOpenEnded ? Json() : Json(header.spectra)},
              {"nbits", header.bits},
              {"nifs", header.polarisations},
              {"nbeams", header.beam_count > 0 ? Json(header.beam_count) : Json()},
              {"ibeam", or_null(header.beam_number)},
              {"nfpc", header.coarse_size > 0 ? Json(header.coarse_size) : Json()},
              {"refdm", header.reference_dm != 0 ? Json(header.reference_dm) : Json()},
              {"coherent_dm", header.coherent_dm != 0 ? Json(header.coherent_dm) : Json()},
              {"barycentric", header.barycentric},
              {"absent_channels", absent.empty() ? Json() : absent},
              {"overruled", overruled}};
  if (header.from_voltages()) record["antennas"] = header.antennas;
  return record;
}

Json stages_record(const StageTimes& times, double scale) {
  return {{"read", times.read * scale},           {"upload", times.upload * scale},
          {"calibrate", times.calibrate * scale}, {"search", times.search * scale},
          {"refine", times.refine * scale},       {"sift", times.sift * scale}};
}

Json traffic_record(const PacketTraffic& traffic) {
  return {{"bytes", traffic.bytes},
          {"packets", traffic.packets},
          {"packets_dropped", by_name(traffic.packets_dropped.values, kDropNames)},
          {"heaps_expected", traffic.heaps_expected},
          {"heaps_lost", by_name(traffic.heaps_lost.values, kLossNames)}};
}

Json traffic_record(const ConnectionTraffic& traffic) {
  return {{"bytes", traffic.bytes},
          {"connections", traffic.connections},
          {"connections_refused", by_name(traffic.refused.values, kRefusalNames)},
          {"spectra_lost", by_name(traffic.spectra_lost.values, kAbsenceNames)}};
}

void label(Candidate& candidate, const Observation& observation) {
  candidate.observation = observation.id;
  candidate.settle_group();
  for (std::string* id : {&candidate.id, &candidate.track_id, &candidate.group}) {
    if (!id->empty()) id->insert(0, observation.id + '-');
  }
  const Header* own = observation.first_header();
  if (const Index beam = candidate.beam; beam != kBeamMean) {
    if (observation.headers.at(beam)) own = &*observation.headers[beam];
    const Header& header = *own;
    const std::optional<SkyPosition> position = observation.position_of(beam, candidate.time_s);
    candidate.beam = observation.beam_numbers.at(beam);
    candidate.header_beam = header.beam_number;
    candidate.source = as_logged(header.source);
    candidate.ra_deg = position ? position->ra_deg : header.ra_deg.value_or(NAN);
    candidate.dec_deg = position ? position->dec_deg : header.dec_deg.value_or(NAN);
  }
  candidate.mjd = own->start_mjd + candidate.time_s / kDaySeconds;
  candidate.utc = utc(own->start_mjd, candidate.time_s);
  for (const Field& field : fields_of(candidate)) {
    if (auto* number = field.as<double>())
      *number = field.steps_per_unit > 0 ? rounded(*number, field.steps_per_unit) : *number + 0.0;
  }
  annotate(candidate, *own, observation.settings);
  for (BeamSnr& seen : candidate.beams)
    seen = {observation.beam_numbers.at(seen.beam), rounded(seen.snr, 1e3)};
  if (!candidate.injection) return;
  Injection injection = *candidate.injection;
  injection.beam = observation.beam_numbers.at(injection.beam);
  injection.vetoed = std::exchange(candidate.verdict, Verdict::injection) == Verdict::rfi;
  candidate.reason =
      fmt::format("injected, {}: {}", injection.vetoed ? "but vetoed" : "and found", candidate.reason);
  candidate.reason_code = Reason::other;
  candidate.injection = std::make_shared<Injection>(std::move(injection));
}

Json candidate_record(Candidate candidate) {
  Json record{{"schema", kSchema}};
  record.update(record_of(fields_of(candidate)));
  if (candidate.injection) record["injected"] = injected_record(candidate.observation, *candidate.injection);
  return record;
}

Json observation_record(const Observation& observation, const RunResult& result) {
  const Outcome nothing;
  const Outcome& outcome = result.outcome != nullptr ? *result.outcome : nothing;
  const Header* opened = observation.first_header();
  Header header = opened == nullptr ? Header{} : *opened;
  if (!observation.target.empty()) header.source = observation.target;
  if (header.spectra == kOpenEnded && result.outcome != nullptr) header.spectra = outcome.spectra;

  const Shard shard = observation.settings.shard;
  Json not_searched = Json::array();
  Index searched = 0;
  Index missing = header.spectra == kOpenEnded ? 0 : header.spectra;
  Json removed;
  Index planned = result.search != nullptr ? result.search->plan().header.spectra : 0;
  if (result.search != nullptr && result.outcome != nullptr) {
    const Range spectra{observation.settings.part.whole() ? 0 : outcome.spectra - planned, outcome.spectra};
    planned = spectra.size();
    removed = removal_record(outcome, header, std::ssize(observation.headers), spectra);
    not_searched = outside_part_records(observation, spectra);
    for (const Range& masked : result.search->plan().masked) {
      const Range channels = header.reordered(masked);
      const bool absent = std::ranges::count(header.absent_channels, channels) > 0;
      not_searched.push_back(region_record(header, Json(), {spectra, channels},
                                           absent ? "no input has these channels" : "masked"));
    }
    for (const Index beam : observation.absent_beams())
      not_searched.push_back(
          region_record(header, beam, {spectra, {0, header.channels}}, "this beam did not arrive in time"));
    GapList gaps;
    gaps.add(outcome.gaps);
    gaps.add(outcome.holes);
    for (const auto& [beam, gap] : gaps.joined()) {
      not_searched.push_back(
          region_record(header, beam == kAllBeams ? Json() : Json(observation.beam_numbers.at(beam)),
                        gap.region, gap.reason));
    }
    // Spectra that an input cuts off lie past the whole ones.
    missing = gaps.spectra_touched({0, std::numeric_limits<Index>::max()});
    searched = spectra.size() - gaps.spectra_lost(spectra, header.channels * std::ssize(observation.headers));
  }

  return {{"schema", kSchema},
          {"observation", observation.id},
          {"inputs", observation.inputs},
          {"input_bytes", input_bytes_record(observation.inputs)},
          {"content", digests_record(observation.content)},
          {"stamps", digests_record(observation.stamps)},
          {"recordings", digests_record(observation.recordings)},
          {"beams", observation.beam_numbers},
          {"positions", positions_record(observation)},
          {"shard", shard.whole() ? Json() : Json{shard.index, shard.count}},
          {"status", kStatusNames.at(static_cast<int>(result.status))},
          {"error", result.error.empty() ? Json() : Json(result.error)},
          {"interrupted", result.interrupted},
          {"spectra_searched", searched},
          {"spectra_missing", missing},
          {"valid_fraction", rounded(outcome.samples.valid_fraction(), 1e6)},
          {"flagged_fraction", rounded(outcome.samples.flagged_fraction(), 1e6)},
          {"zero_dm_fraction", rounded(outcome.samples.zero_dm_fraction(), 1e6)},
          {"removed", removed},
          {"canceller", canceller_record(observation, outcome.cancelling)},
          {"candidates", outcome.candidates},
          {"candidates_dropped", outcome.dropped},
          {"not_searched", not_searched},
          {"header", opened == nullptr ? Json() : header_record(header)},
          {"site", site_record(site_of(header, observation.settings))},
          {"sefd_jy", or_null(observation.settings.annotations.sefd_jy)},
          {"traffic", result.traffic ? traffic_record(*result.traffic) : Json()},
          {"settings", settings_record(observation.settings)},
          {"settings_digest", observation.settings_digest(observation.headers.size())},
          {"plan", result.search != nullptr ? plan_record(*result.search, planned) : Json()},
          {"backend", result.backend},
          {"elapsed_s", rounded(result.elapsed_s, 1e3)},
          {"version", BEAMSIFT_VERSION}};
}

Header header_from(const Json& record) {
  std::vector<Range> absent;
  for (const Json& ends : nullable<Json>(record, "absent_channels").value_or(Json::array()))
    absent.push_back({ends.at(0), ends.at(1).get<Index>() + 1});
  return {.source = nullable<std::string>(record, "source").value_or(""),
          .ra_deg = nullable<double>(record, "ra_deg"),
          .dec_deg = nullable<double>(record, "dec_deg"),
          .telescope_id = nullable<Index>(record, "telescope_id"),
          .start_mjd = record.at("tstart"),
          .spectrum_s = record.at("tsamp"),
          .first_channel_mhz = record.at("fch1"),
          .channel_step_mhz = record.at("foff"),
          .channels = record.at("nchans"),
          .spectra = nullable<Index>(record, "nspectra").value_or(0),
          .coherent_dm = nullable<double>(record, "coherent_dm").value_or(0),
          .absent_channels = absent,
          .antennas = nullable<Index>(record, "antennas").value_or(0)};
}

std::vector<std::string> inputs_from(const Json& record) {
  std::vector<std::string> inputs = record.at("inputs");
  const Json bytes = record.value("input_bytes", Json());
  for (std::size_t i = 0; i < std::min(inputs.size(), bytes.size()); ++i) {
    if (bytes.at(i).is_string()) inputs[i] = boost::algorithm::unhex(bytes.at(i).get<std::string>());
  }
  // Release 0.1 logged only the name with U+FFFD, which is enough if just one file could have had it.
  for (std::string& input : inputs) {
    if (!record.contains("input_bytes") && input.find(kReplacement) != std::string::npos)
      input = true_name_of(input);
  }
  return inputs;
}

Json tally_record(const Tally& tally) {
  return {{"injections", by_name(tally.counts, kFateNames)},
          {"recovered_fraction", ratio_record(tally.recovered_fraction())},
          {"recovered_snr_ratio", ratio_record(tally.mean_snr_ratio())}};
}

Json completeness_record(const Completeness& completeness) {
  Json table = Json::array();
  for (const auto& [cell, tally] : completeness.cells) {
    table.push_back({{"kind", cell.kind},
                     {"snr", {cell.snr.low, cell.snr.high}},
                     {cell.slant_name, {cell.slant.low, cell.slant.high}},
                     {"injected", tally.searched()},
                     {"recovered", tally.count(Fate::recovered)},
                     {"vetoed", tally.count(Fate::vetoed)},
                     {"missed", tally.count(Fate::missed)},
                     {"recovered_fraction", ratio_record(tally.recovered_fraction())},
                     {"recovered_snr_ratio", ratio_record(tally.mean_snr_ratio())}});
  }
  Json record = tally_record(completeness.total);
  record["completeness"] = std::move(table);
  return record;
}

Json injection_record(const Completeness& completeness, double per_hour, SearchSettings settings) {
  Json record = completeness_record(completeness);
  record["per_hour"] = per_hour;
  record["settings"] = record_of(injection_fields(*settings.injection, settings));
  return record;
}

}  // namespace beamsift::io
