#include "io/results/summary.hpp"

#include <set>

#include "io/logs/log_reader.hpp"
#include "io/logs/repeats.hpp"
#include "io/sky/annotation.hpp"

namespace beamsift::io {
namespace {

// The completeness at which a limit is quoted, as most surveys do.
constexpr double kCompleteShare = 0.9;
// With fewer test signals than this above an S/N, not even one miss in ten could show.
constexpr Index kLeastInjected = 10;
// A limit on pulses is for this width, which is the field's custom, or for one spectrum if that is longer.
constexpr double kLimitWidthS = 1e-3;
// A rate's limit has this confidence.
constexpr double kConfidence = 0.95;
constexpr double kHourS = 3600;

struct InjectedBin {
  double share() const { return static_cast<double>(recovered) / static_cast<double>(injected); }

  double high = 0;  // its upper edge in S/N
  Index injected = 0;
  Index recovered = 0;
};
using InjectedBins = std::map<double, InjectedBin>;  // by their lower edges

// What one record adds to its target.
struct SearchedPart {
  Bounds mjds;
  double valid_fraction;
  double threshold;
  // The fluence or flux that has an S/N of 1 with an SEFD of 1 Jy, and the width that it is for.
  double unit_limit;
  double limit_width_s;
  std::optional<double> sefd_jy;
};

struct TargetTally {
  std::map<std::string, Status> statuses;  // by observation; the worst of its shards
  std::vector<SearchedPart> parts;
  InjectedBins bins;
  Index candidates = 0;
  std::set<std::string> groups;
};
// The target's name, the kind's name, and the edges of the band in MHz.
using TargetKey = std::tuple<std::string, std::string, double, double>;

SearchedPart part_of(const Json& record, const LoggedObservation& observation) {
  const Header& header = observation.header;
  SearchSettings settings = observation.settings;
  const double start_mjd = header.start_mjd + settings.part.from_s / kDaySeconds;
  const double searched_s = record.at("spectra_searched").get<double>() * header.spectrum_s;
  const double valid = record.value("valid_fraction", 1.0);
  const double width_s = std::max(kLimitWidthS, header.spectrum_s);
  const bool tones = observation.window_spectra > 0;
  return {{start_mjd, start_mjd + searched_s / kDaySeconds},
          valid,
          *find_field(observation.kind->settings_fields(settings), "snr")->as<double>(),
          tones ? tone_flux_w_m2(1, 1, header.channel_hz(),
                                 static_cast<double>(observation.window_spectra) * header.spectrum_s)
                : pulse_fluence_jy_ms(
                      1, 1, width_s,
                      valid * static_cast<double>(header.channels) * std::abs(header.channel_step_mhz)),
          tones ? NAN : width_s,
          settings.annotations.sefd_jy};
}

TargetKey key_of(const LoggedObservation& observation) {
  const Header& header = observation.header;
  const auto [low, high] = std::minmax(
      {header.frequency_mhz(-0.5), header.frequency_mhz(static_cast<double>(header.channels) - 0.5)});
  return {header.source, observation.kind->name, rounded(low, 1e3), rounded(high, 1e3)};
}

// The time that any of the parts covers, so that data which were searched twice count once.
double covered_s(std::vector<SearchedPart> parts) {
  std::ranges::sort(parts, {}, [](const SearchedPart& part) { return part.mjds.low; });
  double days = 0;
  for (double reached = -INFINITY; const SearchedPart& part : parts) {
    days += std::max(part.mjds.high - std::max(part.mjds.low, reached), 0.0);
    reached = std::max(reached, part.mjds.high);
  }
  return rounded(days * kDaySeconds, 1e3);
}

// The S/N above which kCompleteShare of the test signals were found, or NaN. A brighter signal is no harder
// to find, so a bin that did worse than the one below it is pooled with it. The result is the upper edge of
// the lowest bin of the first pool that reaches the share, since its lower edge may do worse than the pool.
double complete_snr(const InjectedBins& bins) {
  std::vector<InjectedBin> pools;
  for (const auto& [low, bin] : bins) {
    pools.push_back(bin);
    for (; pools.size() > 1 && pools.back().share() <= pools[pools.size() - 2].share(); pools.pop_back()) {
      pools[pools.size() - 2].injected += pools.back().injected;
      pools[pools.size() - 2].recovered += pools.back().recovered;
    }
  }
  double snr = NAN;
  Index injected = 0;
  for (; !pools.empty() && pools.back().share() >= kCompleteShare; pools.pop_back()) {
    snr = pools.back().high;
    injected += pools.back().injected;
  }
  return injected >= kLeastInjected ? snr : NAN;
}

Json number_or_null(double value) { return std::isfinite(value) ? Json(value) : Json(); }

// Each limit is that of the least sensitive part, so it holds for all of the time.
Json limits_record(const TargetTally& tally, double searched_s, std::optional<double> sefd_jy) {
  const double measured_snr = complete_snr(tally.bins);
  // If test signals were tried and too few were found, the threshold must not stand in for them.
  const bool tried = !tally.bins.empty();
  double snr = NAN;
  double limit = tally.parts.empty() ? NAN : 0;
  double width_s = NAN;
  for (const SearchedPart& part : tally.parts) {
    const double own_snr = tried ? std::max(measured_snr, part.threshold) : part.threshold;
    const double own = own_snr * part.unit_limit * sefd_jy.value_or(part.sefd_jy.value_or(NAN));
    snr = std::fmax(snr, own_snr);
    limit = std::isnan(own) || own > limit ? own : limit;
    width_s = std::fmax(width_s, part.limit_width_s);
  }
  const bool pulses = !std::isnan(width_s);
  const bool empty = pulses && tally.candidates == 0 && !std::isnan(snr);
  const double rate = -std::log(1 - kConfidence) / (tried ? kCompleteShare : 1) / (searched_s / kHourS);
  return {{"snr_90", number_or_null(measured_snr)},
          {"limit_snr", number_or_null(snr)},
          {"limit_width_s", number_or_null(width_s)},
          {"fluence_limit_jy_ms", number_or_null(pulses ? limit : NAN)},
          {"flux_limit_w_m2", number_or_null(pulses ? NAN : limit)},
          {"rate_limit_per_hour", number_or_null(empty ? rate : NAN)}};
}

Json target_record(const TargetKey& key, const TargetTally& tally, std::optional<double> sefd_jy) {
  const auto& [target, kind, low_mhz, high_mhz] = key;
  const auto count = [&](Status status) {
    return std::ranges::count_if(tally.statuses, [&](const auto& entry) { return entry.second == status; });
  };
  double days = 0;
  double valid_days = 0;
  for (const SearchedPart& part : tally.parts) {
    days += part.mjds.high - part.mjds.low;
    valid_days += (part.mjds.high - part.mjds.low) * part.valid_fraction;
  }
  InjectedBin all;
  Json table = Json::array();
  for (const auto& [low, bin] : tally.bins) {
    table.push_back({{"snr", {low, bin.high}}, {"injected", bin.injected}, {"recovered", bin.recovered}});
    all = {0, all.injected + bin.injected, all.recovered + bin.recovered};
  }
  const double searched_s = covered_s(tally.parts);
  Json record{{"source", target.empty() ? Json() : Json(target)},
              {"kind", kind.empty() ? Json() : Json(kind)},
              {"low_mhz", kind.empty() ? Json() : Json(low_mhz)},
              {"high_mhz", kind.empty() ? Json() : Json(high_mhz)},
              {"observations", tally.statuses.size()},
              {"partial", count(Status::partial)},
              {"failed", count(Status::failed)},
              {"time_on_source_s", searched_s},
              {"valid_fraction", number_or_null(rounded(valid_days / days, 1e4))},
              {"candidates", tally.candidates},
              {"groups", tally.groups.size()},
              {"injected", all.injected},
              {"recovered", all.recovered},
              {"completeness", table}};
  record.update(limits_record(tally, searched_s, sefd_jy));
  return record;
}

// What the summary keeps of an observation's record.
struct SummedRecord {
  TargetKey key;
  Status status;
  std::optional<SearchedPart> part;
  InjectedBins bins;
};

// Returns nothing if the filter does not admit the observation.
std::optional<SummedRecord> summed(const Json& record, const CandidateFilter& filter) {
  const std::optional<LoggedObservation> observation = LoggedObservation::from(record);
  if (!observation) return SummedRecord{{}, status_of(record)};
  if (!observation->passes(filter)) return std::nullopt;
  SummedRecord kept{key_of(*observation), status_of(record), part_of(record, *observation)};
  if (kept.part->mjds.high <= kept.part->mjds.low || kept.part->valid_fraction <= 0) kept.part.reset();
  if (const Json injection = record.value("injection", Json()); injection.is_object()) {
    for (const Json& cell : injection.at("completeness")) {
      InjectedBin& bin = kept.bins[cell.at("snr").at(0)];
      bin = {cell.at("snr").at(1), bin.injected + cell.at("injected").get<Index>(),
             bin.recovered + cell.at("recovered").get<Index>()};
    }
  }
  return kept;
}

}  // namespace

std::vector<Json> summarise(const std::filesystem::path& directory, const CandidateFilter& filter,
                            std::optional<double> sefd_jy) {
  LogTail candidates(directory);
  // An observation that was cut short and then finished has several records for one shard, and the last
  // counts.
  std::map<std::tuple<std::string, Index, Index>, SummedRecord> latest;
  read_log(directory, kObservations, [&](const std::string& text) {
    const Json record = Json::parse(text);
    if (std::optional<SummedRecord> kept = summed(record, filter))
      latest.insert_or_assign(
          {record.at("observation").get<std::string>(), shard_of(record).index, shard_of(record).count},
          std::move(*kept));
  });
  std::map<TargetKey, TargetTally> tallies;
  std::map<std::string, TargetTally*> by_observation;
  for (const auto& [search, kept] : latest) {
    TargetTally& tally = *(by_observation[std::get<0>(search)] = &tallies[kept.key]);
    Status& status = tally.statuses[std::get<0>(search)];
    status = std::max(status, kept.status);
    if (kept.part) tally.parts.push_back(*kept.part);
    for (const auto& [low, bin] : kept.bins) {
      InjectedBin& sum = tally.bins[low];
      sum = {bin.high, sum.injected + bin.injected, sum.recovered + bin.recovered};
    }
  }
  // The filter has chosen the observations, and all their time counts, so all their candidates must count
  // too.
  CandidateFilter real;
  real.set("verdict", "candidate");
  Repeats repeats(directory);
  candidates.finish([&](const Candidate& candidate, std::string_view /*text*/) {
    const auto tally = by_observation.find(candidate.observation);
    if (tally == by_observation.end() || !candidate.is_candidate()) return;
    Repeats::Signal signal = repeats.signal_of(candidate);
    std::erase_if(signal.twins, [&](const Repeats::Twin& twin) {
      const auto other = by_observation.find(twin.candidate.observation);
      return other == by_observation.end() || other->second != tally->second;
    });
    if (!signal.is_shown(real)) return;
    ++tally->second->candidates;
    tally->second->groups.insert(candidate.group);
  });
  std::vector<Json> records(tallies.size());
  std::ranges::transform(tallies, records.begin(), [&](const auto& entry) {
    return target_record(entry.first, entry.second, sefd_jy);
  });
  return records;
}

}  // namespace beamsift::io
