#include "io/sky/catalogue.hpp"

#include <csv.h>
#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <memory>

#include "io/logs/field_records.hpp"
#include "io/sky/sites.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift {
namespace {

constexpr std::array kCatalogueColumns{"name", "ra_deg", "dec_deg", "dm"};
enum CatalogueColumn { kNameColumn, kRaColumn, kDecColumn, kDmColumn };
using Cells = std::vector<std::string>;

[[noreturn]] void refuse_row(std::size_t index, const std::string& why) {
  throw UsageError(fmt::format("row {}: {}", index + 1, why));
}

// The rows of CSV text, numbered as a spreadsheet shows them, and so with the empty ones.
struct CsvRows {
  CsvRows(std::string_view text, char delimiter) {
    const auto add_cell = [](void* bytes, std::size_t count, void* self) {
      std::string cell(static_cast<const char*>(bytes), count);
      boost::replace_all(cell, "\u00a0", " ");
      static_cast<CsvRows*>(self)->rows.back().push_back(boost::trim_copy(cell));
    };
    const auto end_row = [](int letter, void* self) {
      auto& read = *static_cast<CsvRows*>(self);
      const bool ends_crlf =
          std::exchange(read.last_end, letter) == '\r' && letter == '\n' && read.rows.back().empty();
      if (!ends_crlf) read.rows.emplace_back();
    };
    csv_parser parser{};
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL | CSV_APPEND_NULL);
    const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
    csv_set_delim(&parser, delimiter);
    whole = csv_parse(&parser, text.data(), text.size(), add_cell, end_row, this) == text.size() &&
            csv_fini(&parser, add_cell, end_row, this) == 0;
  }

  std::vector<Cells> rows{1};
  bool whole = false;  // false if a quote is out of place in the last of the rows
  int last_end = 0;
};

// The four cells of each row that has any, by the row's index.
using CatalogueRows = std::vector<std::pair<std::size_t, std::array<std::string, 4>>>;

// Returns nothing if no row has the four names.
std::optional<CatalogueRows> rows_under_heading(const CsvRows& table) {
  const auto names = [](const char* column) {
    return [column](const std::string& cell) { return boost::to_lower_copy(cell) == column; };
  };
  const auto heading = std::ranges::find_if(table.rows, [&](const Cells& row) {
    return std::ranges::all_of(kCatalogueColumns,
                               [&](const char* column) { return std::ranges::any_of(row, names(column)); });
  });
  if (heading == table.rows.end()) return std::nullopt;
  if (!table.whole) refuse_row(table.rows.size() - 1, "a quote is out of place, or is not closed");
  const std::size_t first = heading - table.rows.begin();
  std::array<std::size_t, 4> places{};
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (std::ranges::count_if(*heading, names(kCatalogueColumns[i])) > 1)
      refuse_row(first, fmt::format("two columns are named {}", kCatalogueColumns[i]));
    places[i] = std::ranges::find_if(*heading, names(kCatalogueColumns[i])) - heading->begin();
  }
  CatalogueRows found;
  for (std::size_t index = first + 1; index < table.rows.size(); ++index) {
    Cells row = table.rows[index];
    while (!row.empty() && row.back().empty()) row.pop_back();
    if (row.empty() || row.front().starts_with('#') || table.rows[index] == *heading) continue;
    if (row.size() > heading->size())
      refuse_row(index, "it has more cells than the heading; a cell with a comma needs quotes around it");
    row.resize(heading->size());
    found.push_back({index, {row[places[0]], row[places[1]], row[places[2]], row[places[3]]}});
  }
  return found;
}

// Spreadsheets separate cells with any of these, according to their language.
CatalogueRows rows_in(std::string_view text) {
  for (const char delimiter : {',', ';', '\t'}) {
    if (std::optional<CatalogueRows> rows = rows_under_heading(CsvRows(text, delimiter)))
      return std::move(*rows);
  }
  throw UsageError("it has no heading with the columns name, ra_deg, dec_deg and dm, as row 1 should have");
}

// No angle reaches 1,000, so a mark in an angle is the file's decimal mark. Returns 0 if no angle has one.
char decimal_mark_of(const CatalogueRows& rows) {
  for (const auto& [index, cells] : rows) {
    const std::string angles = cells[kRaColumn] + cells[kDecColumn];
    if (const std::size_t mark = angles.find_first_of(".,"); mark != std::string::npos) return angles[mark];
  }
  return 0;
}

// Reads a number whose decimal mark is `mark`, or either if that is 0. The other mark may only set off the
// thousands of a number that has decimals too, since "1,234" could be read in two ways. Gives NaN otherwise.
double number_with(char mark, std::string text) {
  constexpr std::size_t kGroup = 4;  // a mark and three digits
  boost::replace_first(text, "\u2212", "-");
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  if (mark == 0)
    mark = text.size() > kGroup && text[text.size() - kGroup] == ',' ? '.'
           : text.find(',') != std::string::npos                     ? ','
                                                                     : '.';
  const char other = mark == '.' ? ',' : '.';
  if (const std::size_t point = text.find(mark); point != std::string::npos) {
    text[point] = '.';
    if (point > kGroup && (text[point - kGroup] == other || text[point - kGroup] == ' '))
      text.erase(point - kGroup, 1);
  } else if (text.find(other) != std::string::npos) {
    return NAN;
  }
  double value = NAN;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? value : NAN;
}

}  // namespace

Catalogue::Catalogue(std::string_view text) {
  constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
  if (text.find('\0') != std::string_view::npos)
    throw UsageError("it is not UTF-8 text; save it as CSV UTF-8");
  if (text.starts_with(kUtf8Mark)) text.remove_prefix(kUtf8Mark.size());
  const CatalogueRows rows = rows_in(text);
  if (rows.empty()) throw UsageError("it has a heading, but no source");
  const char mark = decimal_mark_of(rows);
  for (const auto& row : rows) {
    const auto number = [&](CatalogueColumn column, Bounds bounds) {
      const double value = number_with(mark, row.second[column]);
      if (bounds.hold(value)) return value;
      refuse_row(row.first,
                 fmt::format("{} is '{}', and must be a number from {} to {}, written as 12{}5",
                             kCatalogueColumns[column], io::as_logged(row.second[column].substr(0, 40)),
                             bounds.low, bounds.high, mark == 0 ? '.' : mark));
    };
    const std::string& name = row.second[kNameColumn];
    if (name.empty()) refuse_row(row.first, "it has no name");
    if (io::as_logged(name) != name)
      refuse_row(row.first, "its name is not UTF-8; save the file as CSV UTF-8");
    if (printable(name) != name) refuse_row(row.first, "its name has a line break or a control character");
    entries_.push_back({name, number(kRaColumn, {0, 360}), number(kDecColumn, kLatitudeBounds),
                        number(kDmColumn, kDmBounds)});
  }
  std::ranges::stable_sort(entries_, {}, &Entry::dec_deg);
}

std::string Catalogue::match(SkyPosition position, double radius_deg, double dm, double dm_tolerance) const {
  const Entry* nearest = nullptr;
  double least = INFINITY;
  for (auto entry = std::ranges::lower_bound(entries_, position.dec_deg - radius_deg, {}, &Entry::dec_deg);
       entry != entries_.end() && entry->dec_deg <= position.dec_deg + radius_deg; ++entry) {
    const double in_dm = std::abs(entry->dm - dm) / dm_tolerance;
    if (in_dm > 1) continue;
    const double on_sky = degrees_apart(position, {entry->ra_deg, entry->dec_deg}) / radius_deg;
    if (on_sky > 1 || std::hypot(in_dm, on_sky) >= least) continue;
    least = std::hypot(in_dm, on_sky);
    nearest = &*entry;
  }
  return nearest != nullptr ? nearest->name : "";
}

}  // namespace beamsift
