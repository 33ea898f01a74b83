#include "io/logs/injection_records.hpp"

#include <fmt/core.h>

namespace beamsift::io {
namespace {

Json ratio_record(std::optional<double> ratio) {
  return ratio ? Json(std::round(*ratio * 1e4) / 1e4) : Json();
}

}  // namespace

void label_as_injection(Json& record, const Observation& observation, const Injection& injection) {
  const bool vetoed = record.at("verdict") != "candidate";
  record["verdict"] = "injection";
  record["reason"] = fmt::format("injected, {}: {}", vetoed ? "but vetoed" : "and found",
                                 record.at("reason").get<std::string>());
  Json injected{{"id", fmt::format("{}-i{}", observation.id, injection.number)},
                {"beam", observation.places.at(injection.beam)},
                {"snr", injection.snr},
                {"time_s", injection.time_s},
                {"frequency_mhz", injection.frequency_mhz}};
  injected.update(
      injection.kind == SignalKind::pulse
          ? Json{{"dm", injection.dm}, {"width_s", injection.width_s}}
          : Json{{"drift_hz_s", injection.drift_hz_s + 0.0}, {"duration_s", injection.duration_s}});
  injected["vetoed"] = vetoed;
  record["injected"] = std::move(injected);
}

Json tally_record(const Tally& tally) {
  Json counts;
  for (std::size_t i = 0; i < kFateNames.size(); ++i) counts[kFateNames[i]] = tally.counts[i];
  return {{"injections", counts},
          {"recovered_fraction", ratio_record(tally.recovered_fraction())},
          {"recovered_snr_ratio", ratio_record(tally.mean_snr_ratio())}};
}

Json completeness_record(const Completeness& completeness) {
  Json table = Json::array();
  for (const auto& [cell, tally] : completeness.cells) {
    const bool pulse = cell.kind == SignalKind::pulse;
    table.push_back({{"kind", pulse ? "pulse" : "drift"},
                     {"snr", {cell.snr.low, cell.snr.high}},
                     {pulse ? "dm" : "drift_hz_s", {cell.sweep.low, cell.sweep.high}},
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

Json injection_record(const Completeness& completeness, double per_hour, const InjectionSettings& settings) {
  const auto both = [](InjectionSettings::Limits limits) { return Json{limits.low, limits.high}; };
  Json record = completeness_record(completeness);
  record["per_hour"] = per_hour;
  record["settings"] = {{"per_hour", settings.per_hour},         {"seed", settings.seed},
                        {"tone_snr", both(settings.tone_snr)},   {"drift_hz_s", both(settings.drift_hz_s)},
                        {"pulse_snr", both(settings.pulse_snr)}, {"dm", both(settings.dm)},
                        {"width_s", both(settings.width_s)}};
  return record;
}

}  // namespace beamsift::io
