#include "io/logs/candidate_parser.hpp"

#include <simdjson.h>

#include <unordered_map>
#include <variant>

namespace beamsift::io {
namespace {

using Field = std::variant<std::string LoggedLine::*, double LoggedLine::*>;

const std::unordered_map<std::string_view, Field>& line_fields() {
  static const std::unordered_map<std::string_view, Field> fields{
      {"id", &LoggedLine::id},
      {"observation", &LoggedLine::observation},
      {"kind", &LoggedLine::kind},
      {"verdict", &LoggedLine::verdict},
      {"reason", &LoggedLine::reason},
      {"source", &LoggedLine::source},
      {"utc", &LoggedLine::utc},
      {"track_id", &LoggedLine::track_id},
      {"snr", &LoggedLine::snr},
      {"ra_deg", &LoggedLine::ra_deg},
      {"dec_deg", &LoggedLine::dec_deg},
      {"time_s", &LoggedLine::time_s},
      {"mjd", &LoggedLine::mjd},
      {"frequency_mhz", &LoggedLine::frequency_mhz},
      {"drift_hz_s", &LoggedLine::drift_hz_s},
      {"width_hz", &LoggedLine::width_hz},
      {"duration_s", &LoggedLine::duration_s},
      {"dm", &LoggedLine::dm},
      {"width_s", &LoggedLine::width_s},
      {"band_low_mhz", &LoggedLine::band_low_mhz},
      {"band_high_mhz", &LoggedLine::band_high_mhz},
      {"valid_fraction", &LoggedLine::valid_fraction}};
  return fields;
}

void take_value(std::string& text, simdjson::dom::element value) { text = std::string_view(value); }
void take_value(double& number, simdjson::dom::element value) { number = static_cast<double>(value); }

}  // namespace

struct CandidateParser::State {
  simdjson::dom::parser parser;
  const LoggedLine empty{};
  LoggedLine line;  // its strings keep their memory from line to line
};

CandidateParser::CandidateParser() : state_(std::make_unique<State>()) {}
CandidateParser::~CandidateParser() = default;

const LoggedLine* CandidateParser::parse(std::string_view text) try {
  LoggedLine& line = state_->line = state_->empty;
  const auto& fields = line_fields();
  for (const simdjson::dom::key_value_pair entry :
       simdjson::dom::object(state_->parser.parse(text.data(), text.size()))) {
    if (entry.value.is_null()) continue;
    if (const auto field = fields.find(entry.key); field != fields.end()) {
      std::visit([&](auto member) { take_value(line.*member, entry.value); }, field->second);
    } else if (entry.key == "beam") {
      line.beam = static_cast<Index>(entry.value);
    } else if (entry.key == "on_s") {
      line.on_from_s = static_cast<double>(entry.value.at(0));
      line.on_until_s = static_cast<double>(entry.value.at(1));
    } else if (entry.key == "beams") {
      for (const simdjson::dom::element beam : simdjson::dom::array(entry.value))
        line.beams.push_back({static_cast<Index>(beam["beam"]), static_cast<double>(beam["snr"])});
    }
  }
  const double measured = line.pulse() ? line.dm + line.width_s + line.band_low_mhz + line.band_high_mhz
                                       : line.drift_hz_s + line.width_hz + line.duration_s;
  const bool whole =
      !line.id.empty() && !std::isnan(measured + line.snr + line.time_s + line.mjd + line.frequency_mhz);
  return whole ? &line : nullptr;
} catch (const simdjson::simdjson_error&) {
  return nullptr;
}

}  // namespace beamsift::io
