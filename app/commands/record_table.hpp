#pragma once

// Prints records as JSON, or as a table for people.

#include "io/logs/field_records.hpp"

namespace beamsift::app {

// One column of a table. Its heading is its key.
struct RecordColumn {
  const char* key;
  const char* format = "{}";  // of a number
};

// Prints a line of JSON for each record, or else a table of those columns. A column that is null in every
// record is left out.
void print_records(const std::vector<io::Json>& records, bool as_json,
                   std::initializer_list<RecordColumn> columns);

}  // namespace beamsift::app
