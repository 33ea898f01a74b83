#include "pipeline/core/candidate.hpp"

#include <algorithm>

namespace beamsift {

Reason reason_code_of(std::string_view reason) {
  static constexpr auto kOpenings =
      std::to_array<std::pair<std::string_view, Reason>>({{"impulse:", Reason::impulse},
                                                          {"zero drift", Reason::zero_drift},
                                                          {"broadband:", Reason::broadband},
                                                          {"narrowband:", Reason::narrowband},
                                                          {"low DM:", Reason::low_dm},
                                                          {"in ", Reason::other_beams},
                                                          {"incoherent beam:", Reason::other_beams},
                                                          {"spread over", Reason::other_beams},
                                                          {"left by", Reason::other_beams},
                                                          {"on node ", Reason::other_beams},
                                                          {"one antenna:", Reason::one_antenna}});
  for (const auto& [opening, code] : kOpenings) {
    if (reason.starts_with(opening)) return code;
  }
  return Reason::other;
}

Index Candidate::best_beam() const {
  return beam != kBeamMean || beams.empty() ? beam : std::ranges::max(beams, {}, &BeamSnr::snr).beam;
}

void Candidate::settle_group() {
  if (group.empty()) group = track_id.empty() ? id : track_id;
}

void Candidate::veto(Reason code, std::string words) {
  verdict = Verdict::rfi;
  reason_code = code;
  reason = std::move(words);
}

// docs/logs.md says what each field means.
Fields fields_of(Candidate& candidate, const Fields& of_its_kind) {
  Fields fields{
      {.name = "id", .member = &candidate.id, .required = true},
      {"observation", &candidate.observation},
      {"kind", &candidate.kind},
      {"verdict", Choice(&candidate.verdict, kVerdictNames)},
      {"reason", &candidate.reason},
      {.name = "snr", .member = &candidate.snr, .steps_per_unit = 1e3, .required = true},
      {.name = "beam", .member = &candidate.beam, .none = kBeamMean},
      {"beams", &candidate.beams},
      {.name = "ibeam", .member = &candidate.header_beam, .in_csv = false},
      {"source", &candidate.source},
      {"ra_deg", &candidate.ra_deg, "deg"},
      {"dec_deg", &candidate.dec_deg, "deg"},
      {.name = "time_s", .member = &candidate.time_s, .unit = "s", .required = true, .from_start = true},
      {.name = "mjd", .member = &candidate.mjd, .unit = "days", .required = true},
      {"utc", &candidate.utc},
      {.name = "frequency_mhz", .member = &candidate.frequency_mhz, .unit = "MHz", .required = true},
      {.name = "valid_fraction", .member = &candidate.valid_fraction, .steps_per_unit = 1e4}};
  fields.insert(fields.end() - 1, of_its_kind.begin(), of_its_kind.end());
  fields.insert(fields.end(),
                {{"group", &candidate.group},
                 {.name = "evidence", .member = &candidate.evidence, .steps_per_unit = 10},
                 {.name = "flagged_channels", .member = &candidate.flagged_channels, .in_csv = false},
                 {"mjd_barycentric", &candidate.mjd_barycentric, "days"},
                 {"frequency_barycentric_mhz", &candidate.frequency_barycentric_mhz, "MHz"},
                 {"known", &candidate.known}});
  return fields;
}

}  // namespace beamsift
