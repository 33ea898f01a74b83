#include "io/logs/injection_records.hpp"

#include <fmt/core.h>

namespace beamsift::io {
namespace {

Json ratio_record(std::optional<double> ratio) {
  return ratio ? Json(std::round(*ratio * 1e4) / 1e4) : Json();
}

}  // namespace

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
