#pragma once

// Converts between field tables (pipeline/core/fields.hpp) and the JSON of the logs.

#include <nlohmann/json.hpp>

#include <memory>
#include <string_view>

#include "pipeline/core/candidate.hpp"
#include "pipeline/graph/search_kind.hpp"

namespace beamsift::io {

using Json = nlohmann::ordered_json;

// Returns the record as one line of JSON, with its newline. Bytes that are not UTF-8 become U+FFFD.
std::string to_line(const Json& record);

// Returns text as it will be read back from a log, with U+FFFD for bytes that are not UTF-8. Cairo and Python
// fail on such bytes, so text for them goes through this too. A file's name may no longer open the file.
std::string as_logged(std::string_view text);
// The strings in the record's list of that name. An entry that is no string gives an empty one.
std::vector<std::string> texts_in(const Json& record, const char* key);

// Rounds to a whole number of steps, and turns -0 into 0.
inline double rounded(double value, double steps_per_unit) {
  return std::round(value * steps_per_unit) / steps_per_unit + 0.0;
}

// Returns a field's value. An empty text, NaN and the field's `none` become null.
Json value_of(const Field& field);
// Returns a numeric field's value, and NaN for its `none` and for a field of any other type.
double number_of(const Field& field);

// One of the fields that candidates have in the log.
struct LoggedField {
  enum class Type { number, integer, text, list };
  std::string name;
  Type type;
};
// Returns the fields of all kinds of search, each once, in the order of the log.
std::vector<LoggedField> logged_fields();

// Returns an object with a key for each field, in the table's order.
Json record_of(const Fields& fields);
// Sets each field for which `record` has a value other than null. It reads only the types that settings have,
// and throws Json::exception for a value of the wrong type.
void read_fields(const Json& record, const Fields& fields);

// Returns the `settings` of an observation's record. A setting that is newer than release 0.1 is included
// only if it is not at its default, because the stored marks of shards depend on this text.
Json settings_record(SearchSettings settings);
// Returns the `site` of an observation's record.
Json site_record(const std::optional<Site>& site);
// Returns the settings of the search that wrote an observation's record, test signals included. Throws
// Json::exception if the record is damaged.
SearchSettings settings_from(const Json& observation);

// Parses the lines of candidates.jsonl, about a million a second. One thread at a time may use a parser.
class CandidateParser {
 public:
  CandidateParser();
  ~CandidateParser();

  // Returns null if the text is damaged, lacks a required field, or is of an unknown kind of search. The
  // parser owns the candidate, and the next call overwrites it.
  const Candidate* parse(std::string_view text);
  // The table of the candidate that parse() last gave. All candidates of one kind share one.
  const Fields& fields() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace beamsift::io
