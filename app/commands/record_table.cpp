#include "app/commands/record_table.hpp"

#include <fmt/format.h>

#include "app/commands/terminal.hpp"

namespace beamsift::app {
namespace {

std::string table_cell(const io::Json& value, const char* format) {
  // A list of names shows only this many.
  constexpr std::size_t kMostNames = 3;
  if (value.is_number()) return fmt::format(fmt::runtime(format), value.get<double>());
  if (value.is_string()) return printable(value.get<std::string>());
  std::string names;
  for (std::size_t i = 0; i < std::min(value.size(), kMostNames); ++i)
    names += (i > 0 ? "," : "") + printable(value[i].get<std::string>());
  return names.empty() ? "-" : value.size() > kMostNames ? names + ",..." : names;
}

}  // namespace

void print_records(const std::vector<io::Json>& records, bool as_json,
                   std::initializer_list<RecordColumn> columns) {
  if (as_json || records.empty()) {
    for (const io::Json& record : records) print(io::to_line(record));
    return;
  }
  std::vector<std::string> rows(records.size() + 1);
  for (const auto& column : columns) {
    if (std::ranges::all_of(records, [&](const io::Json& record) { return record.at(column.key).empty(); }))
      continue;
    std::vector<std::string> cells{column.key};
    for (const io::Json& record : records) cells.push_back(table_cell(record.at(column.key), column.format));
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (std::size_t i = 0; i < rows.size(); ++i)
      rows[i] += fmt::format("{}{:>{}}", rows[i].empty() ? "" : "  ", cells[i], width);
  }
  print(fmt::format("{}\n", fmt::join(rows, "\n")));
}

}  // namespace beamsift::app
