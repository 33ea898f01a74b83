#pragma once

// Field tables (pipeline/core/fields.hpp) as JSON, and back.

#include <nlohmann/json.hpp>

#include <memory>
#include <string_view>

#include "pipeline/core/candidate.hpp"
#include "pipeline/graph/search_kind.hpp"

namespace beamsift::io {

using Json = nlohmann::ordered_json;

// One line of JSON, with its newline. Bytes that are not UTF-8 become U+FFFD.
std::string to_line(const Json& record);

// Text as it will be read back from a log: bytes that are not UTF-8 have become U+FFFD.
std::string as_logged(std::string_view text);
// The strings in the record's list of that name. An entry that is no string gives an empty one.
std::vector<std::string> texts_in(const Json& record, const char* key);

// Rounds to a whole number of steps, and turns -0 into 0.
inline double rounded(double value, double steps_per_unit) {
  return std::round(value * steps_per_unit) / steps_per_unit + 0.0;
}

// A field's value. An empty text, NaN and the field's `none` are null.
Json value_of(const Field& field);
// An object with a key for each field.
Json record_of(const Fields& fields);
// Sets the fields that `record` has, other than as null. It reads the types that settings have, and throws
// Json::exception for a value of another type.
void read_fields(const Json& record, const Fields& fields);

// The `settings` of an observation's record. A setting that is newer than release 0.1 is there only if it is
// not at its default, since the marks of shards depend on this text.
Json settings_record(SearchSettings settings);
// The settings of the search that wrote an observation's record, test signals included.
SearchSettings settings_from(const Json& observation);

// Reads lines of candidates.jsonl, a million a second. One thread uses it.
class CandidateParser {
 public:
  CandidateParser();
  ~CandidateParser();

  // Good until the next call. Null if the text is not such a line.
  const Candidate* parse(std::string_view text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace beamsift::io
