#include "io/logs/records.hpp"

#include <fmt/chrono.h>

#include <boost/algorithm/hex.hpp>

#include "io/sources/overruling.hpp"
#include "pipeline/graph/plan.hpp"
#include "pipeline/graph/search_graph.hpp"

namespace beamsift::io {
namespace {

constexpr int kSchema = 1;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// Adding zero turns -0 into 0.
double rounded(double value, double per_unit) { return std::round(value * per_unit) / per_unit + 0.0; }

// Both ends are included, as in the masks that users write.
Json region_record(const Header& header, const Json& beam, Region region, const std::string& reason) {
  const double first_mhz = header.frequency_mhz(static_cast<double>(region.channels.begin));
  const double last_mhz = header.frequency_mhz(static_cast<double>(region.channels.end - 1));
  return {{"beam", beam},
          {"spectra", {region.spectra.begin, region.spectra.end - 1}},
          {"channels", {region.channels.begin, region.channels.end - 1}},
          {"mhz", {std::min(first_mhz, last_mhz), std::max(first_mhz, last_mhz)}},
          {"reason", reason}};
}

Json plan_record(const DriftPlan& plan) {
  return {{"kind", "drift"},
          {"windows", plan.windows(plan.header.spectra)},
          {"window_spectra", plan.tree.spectra},
          {"max_rate_hz_s", rounded(plan.drift_hz_s(plan.max_rate), 1e5)},
          {"max_width_hz", plan.max_width * plan.header.channel_hz()},
          {"coarse_size", plan.coarse.size},
          {"coarse_rule", plan.coarse.rule},
          {"dc_spike", plan.coarse.dc_spike},
          {"expected_false_alarms", rounded(plan.expected_false_alarms(), 1e3)}};
}

Json plan_record(const PulsePlan& plan) {
  return {{"kind", "pulse"},
          {"span_spectra", plan.span},
          {"max_width_s", plan.max_width * plan.header.spectrum_s},
          {"max_sweep_s", plan.max_sweep * plan.header.spectrum_s},
          {"trials", plan.rows.trials.size()},

          {"expected_false_alarms", rounded(plan.expected_false_alarms(), 1e3)}};
}

Json beam_settings_record(const BeamSettings& beams) {
  Json positions = Json::array();
  for (const auto& [ra_deg, dec_deg] : beams.positions) positions.push_back({ra_deg, dec_deg});
  return {{"coincidence", beams.coincidence},
          {"cancel", beams.cancel},
          {"positions", positions},
          {"neighbour_deg", beams.neighbour_deg > 0 ? Json(beams.neighbour_deg) : Json()},
          {"max_beams", beams.max_beams > 0 ? Json(beams.max_beams) : Json()},
          {"incoherent", or_null(beams.incoherent)}};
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

// JSON holds only UTF-8, so any other name is given in hexadecimal too. Null if there is none such.
Json input_bytes_record(const std::vector<std::string>& inputs) {
  Json bytes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (Json::parse(to_line(inputs[i])) != inputs[i]) bytes[i] = boost::algorithm::hex_lower(inputs[i]);
  }
  return bytes;
}

Json digests_record(const std::vector<std::string>& digests) {
  Json record = Json::array();
  for (const std::string& digest : digests) record.push_back(digest.empty() ? Json() : Json(digest));
  return record;
}

// It has only what is set, beside the keys of the first release, since the marks of shards depend on it.
void add_reading_record(const SampleSettings& samples, Json& settings) {
  const auto add_choice = [&](const char* group, const char* key, auto choice, const auto& names) {
    if (static_cast<int>(choice) != 0) settings[group][key] = names.at(static_cast<int>(choice));
  };
  add_choice("samples", "bit_order", samples.bit_order, kBitOrderNames);
  add_choice("samples", "product_order", samples.product_order, kProductOrderNames);
  add_choice("header", "sideband", samples.header.sideband, kSidebandNames);
  for (const HeaderKey& key : kHeaderKeys) {
    if (const std::optional<double>& value = samples.header.*key.member)
      settings["header"][key.name] = *value;
  }
}

template <class Counts, class Names>
Json by_reason(const Counts& counts, const Names& names) {
  Json record;
  for (std::size_t i = 0; i < names.size(); ++i) record[std::string(names[i])] = Index{counts.values[i]};
  return record;
}

}  // namespace

std::string utc(double start_mjd, double offset_s) {
  const Index milliseconds = std::llround(((start_mjd - kUnixEpochMjd) * kDaySeconds + offset_s) * 1e3);
  const Index seconds = floor_div(milliseconds, 1000);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(seconds)),
                     milliseconds - 1000 * seconds);
}

std::string to_line(const Json& record) {
  return record.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Status status_of(const Json& ending) {
  const std::string status = ending.value("status", "");
  return status == "complete" ? Status::complete : status == "partial" ? Status::partial : Status::failed;
}

Shard shard_of(const Json& ending) {
  const Json shard = ending.value("shard", Json());
  return shard.is_null() ? Shard{} : Shard{shard.at(0), shard.at(1)};
}

Json header_record(const Header& header) {
  Json absent = Json::array();
  for (const Range& hole : header.absent_channels) absent.push_back({hole.begin, hole.end - 1});
  Json overruled;
  for (const auto& [key, stated] : header.overruled) overruled[key] = or_null(stated);
  return {{"format", header.format},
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
          {"barycentric", header.barycentric},
          {"absent_channels", absent.empty() ? Json() : absent},
          {"overruled", overruled}};
}

Json settings_record(const SearchSettings& settings) {
  const DriftSettings& drift = settings.drift;
  const PulseSettings& pulse = settings.pulse;
  Json masks = Json::array();
  for (const Mask& mask : settings.masks) {
    masks.push_back({{mask.unit == Mask::Unit::mhz ? "mhz" : "channels", {mask.from, mask.to}}});
  }
  Json record{{"drift",
               {{"max_rate", drift.max_rate_hz_s},
                {"snr", drift.snr},
                {"window_s", drift.window_s},
                {"max_width_channels", drift.max_width_channels},
                {"coarse_size", drift.coarse_size > 0 ? Json(drift.coarse_size) : Json()},
                {"dc_spike", or_null(drift.dc_spike)},
                {"max_seeds", drift.max_seeds}}},
              {"pulse",
               {{"dm_min", pulse.dm_min},
                {"dm_max", pulse.dm_max},
                {"snr", pulse.snr},
                {"max_width_s", pulse.max_width_s},
                {"tolerance", pulse.tolerance},
                {"dispersion_constant", pulse.dispersion_constant},
                {"rfi_dm", pulse.rfi_dm},
                {"clean", pulse.clean},
                {"max_seeds", pulse.max_seeds}}},
              {"masks", masks},
              {"beams", beam_settings_record(settings.beams)},
              {"samples",
               {{"signed", or_null(settings.samples.is_signed)},
                {"intensity", kIntensityNames.at(static_cast<int>(settings.samples.intensity))}}}};
  add_reading_record(settings.samples, record);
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
          {"packets_dropped", by_reason(traffic.packets_dropped, kDropNames)},
          {"heaps_expected", traffic.heaps_expected},
          {"heaps_lost", by_reason(traffic.heaps_lost, kLossNames)}};
}

Json traffic_record(const ConnectionTraffic& traffic) {
  return {{"bytes", traffic.bytes},
          {"connections", traffic.connections},
          {"connections_refused", by_reason(traffic.refused, kRefusalNames)},
          {"spectra_lost", by_reason(traffic.spectra_lost, kAbsenceNames)}};
}

Json candidate_record(const Observation& observation, const Candidate& candidate) {
  const bool mean = candidate.beam == kBeamMean;
  Header header = mean ? Header{.start_mjd = observation.first_header()->start_mjd}
                       : observation.headers.at(candidate.beam).value_or(Header{});
  if (const std::optional<SkyPosition> position =
          mean ? std::nullopt : observation.position_of(candidate.beam, candidate.time_s)) {
    header.ra_deg = position->ra_deg;
    header.dec_deg = position->dec_deg;
  }
  Json beams = Json::array();
  for (const BeamSnr& beam : candidate.beams)
    beams.push_back({{"beam", observation.places.at(beam.beam)}, {"snr", rounded(beam.snr, 1e3)}});
  const bool pulse = candidate.kind == SignalKind::pulse;
  Json record{{"schema", kSchema},
              {"id", observation.id + '-' + candidate.name},
              {"observation", observation.id},
              {"kind", pulse ? "pulse" : "drift"},
              {"verdict", candidate.verdict == Verdict::rfi ? "rfi" : "candidate"},
              {"reason", candidate.reason},
              {"snr", rounded(candidate.snr, 1e3)},
              {"beam", mean ? Json() : Json(observation.places.at(candidate.beam))},
              {"beams", beams},
              {"ibeam", or_null(header.beam_number)},
              {"source", header.source.empty() ? Json() : Json(header.source)},
              {"ra_deg", or_null(header.ra_deg)},
              {"dec_deg", or_null(header.dec_deg)},
              {"time_s", candidate.time_s},
              {"mjd", header.start_mjd + candidate.time_s / kDaySeconds},
              {"utc", utc(header.start_mjd, candidate.time_s)},
              {"frequency_mhz", candidate.frequency_mhz}};
  if (pulse) {
    record.update({{"dm", rounded(candidate.dm, 1e4)},
                   {"width_s", candidate.width_s},
                   {"band_low_mhz", candidate.band_low_mhz},
                   {"band_high_mhz", candidate.band_high_mhz}});
  } else {
    record.update({{"drift_hz_s", candidate.drift_hz_s + 0.0},
                   {"width_hz", candidate.width_hz},
                   {"duration_s", candidate.duration_s},
                   {"on_s", {candidate.on_from_s, candidate.on_until_s}},
                   {"track_id", observation.id + '-' + candidate.track}});
  }
  record["valid_fraction"] = rounded(candidate.valid_fraction, 1e4);
  return record;
}

Json observation_record(const Observation& observation, const Ending& ending) {
  const Outcome nothing;
  const Outcome& outcome = ending.outcome != nullptr ? *ending.outcome : nothing;
  const Header* opened = observation.first_header();
  Header header = opened == nullptr ? Header{} : *opened;
  if (header.spectra == kOpenEnded && ending.outcome != nullptr) header.spectra = outcome.spectra;

  const Shard shard = observation.settings.drift.shard;
  Json not_searched = Json::array();
  Index searched = 0;
  Index missing = header.spectra == kOpenEnded ? 0 : header.spectra;
  if (ending.plan != nullptr && ending.outcome != nullptr) {
    const Range spectra{0, outcome.spectra};
    for (const Range& masked : std::visit([](const auto& plan) { return plan.masked; }, *ending.plan)) {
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
      not_searched.push_back(region_record(
          header, beam == kAllBeams ? Json() : Json(observation.places.at(beam)), gap.region, gap.reason));
    }
    // Spectra that an input cuts off lie past the whole ones.
    missing = gaps.spectra_touched({0, std::numeric_limits<Index>::max()});
    searched = spectra.end - gaps.spectra_lost(spectra, header.channels * std::ssize(observation.headers));
  }

  return {{"schema", kSchema},
          {"observation", observation.id},
          {"inputs", observation.inputs},
          {"input_bytes", input_bytes_record(observation.inputs)},
          {"content", digests_record(observation.content)},
          {"stamps", digests_record(observation.stamps)},
          {"recordings", digests_record(observation.recordings)},
          {"beams", observation.places},
          {"positions", positions_record(observation)},
          {"shard", shard.whole() ? Json() : Json{shard.index, shard.count}},
          {"status", kStatusNames.at(static_cast<int>(ending.status))},
          {"error", ending.error.empty() ? Json() : Json(ending.error)},
          {"interrupted", ending.interrupted},
          {"spectra_searched", searched},
          {"spectra_missing", missing},
          {"valid_fraction", rounded(outcome.samples.valid_fraction(), 1e6)},
          {"flagged_fraction", rounded(outcome.samples.flagged_fraction(), 1e6)},
          {"zero_dm_fraction", rounded(outcome.samples.zero_dm_fraction(), 1e6)},
          {"canceller", canceller_record(observation, outcome.cancelling)},
          {"candidates", outcome.candidates},
          {"candidates_dropped", outcome.dropped},
          {"not_searched", not_searched},
          {"header", opened == nullptr ? Json() : header_record(header)},
          {"traffic", ending.traffic ? traffic_record(*ending.traffic) : Json()},
          {"settings", settings_record(observation.settings)},
          {"settings_digest", observation.settings_digest(observation.headers.size())},
          {"plan", ending.plan != nullptr
                       ? std::visit([](const auto& plan) { return plan_record(plan); }, *ending.plan)
                       : Json()},
          {"backend", ending.backend},
          {"elapsed_s", rounded(ending.elapsed_s, 1e3)},
          {"version", BEAMSIFT_VERSION}};
}

}  // namespace beamsift::io
