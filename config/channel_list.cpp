// A list of channels, as people type it and as NumPy, Python and spreadsheets save it. A channel that is
// masked by mistake can hide a signal, so whatever could be read in two ways is refused.

#include <fmt/core.h>

#include <boost/algorithm/string.hpp>
#include <charconv>

#include "config/mask_file.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"

namespace beamsift::config {
namespace {

// Room for two million channels, one on a line. It bounds the memory.
constexpr Index kMostListMib = 16;
constexpr std::string_view kDigits = "0123456789";
// What may stand between two entries.
constexpr std::string_view kBetweenEntries = " \t,;[](){}\"'";

// One line that lists something.
struct ListLine {
  Index number = 0;  // from 1
  std::string_view text;
  Index entries = 0;
  bool has_range = false;

  [[noreturn]] void refuse(std::string_view why) const {
    constexpr std::size_t kMostQuoted = 40;
    throw UsageError(fmt::format("line {}, '{}': {}", number, printable(text.substr(0, kMostQuoted)), why));
  }
};

void skip_any(std::string_view& rest, std::string_view letters) {
  rest.remove_prefix(std::min(rest.find_first_not_of(letters), rest.size()));
}

// numpy.savetxt writes 100 as 1.000000000000000000e+02.
Index take_channel(std::string_view& rest, const ListLine& line) {
  double value = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
  if (error != std::errc() || kDigits.find(rest.front()) == std::string_view::npos)
    line.refuse("expected channels and ranges, such as 7 or 100:103; a comment starts with #");
  const std::string_view spelled = rest.substr(0, end - rest.data());
  const bool may_be_thousands = spelled.size() > 4 && spelled[spelled.size() - 4] == '.';
  if (value != std::floor(value) || may_be_thousands || value >= static_cast<double>(kMaxChannels))
    line.refuse("a channel is a whole number under 2^32, with no point; for frequencies use --mask-mhz");
  rest.remove_prefix(spelled.size());
  return static_cast<Index>(value);
}

void read_entries(ListLine& line, std::vector<Range>& channels) {
  std::string_view rest = line.text;
  for (skip_any(rest, kBetweenEntries); !rest.empty(); skip_any(rest, kBetweenEntries)) {
    const Index first = take_channel(rest, line);
    Index last = first;
    skip_any(rest, " ");
    if (rest.starts_with(':') || rest.starts_with('-')) {
      rest.remove_prefix(1);
      skip_any(rest, " ");
      last = take_channel(rest, line);
      line.has_range = true;
    }
    channels.push_back({std::min(first, last), std::max(first, last) + 1});
    ++line.entries;
  }
}

bool is_heading(std::string_view text) {
  return text.find_first_of(kDigits) == std::string_view::npos &&
         std::ranges::any_of(text, boost::is_alpha(std::locale::classic()));
}

// Whether the line is one number with its thousands set off, as 1,024 is.
bool may_be_one_number(const ListLine& line) {
  std::string_view text = line.text;
  skip_any(text, kBetweenEntries);
  text = text.substr(0, text.find_last_of(kDigits) + 1);
  return line.entries == 2 && !line.has_range && text.size() <= 7 && text.size() >= 5 &&
         std::string_view(", '").find(text[text.size() - 4]) != std::string_view::npos;
}

// `heading` is the last line of words above the list, if there is one.
void refuse_tables(const std::vector<ListLine>& lines, std::string_view heading) {
  const auto all_have = [&](Index entries) {
    return std::ranges::all_of(
        lines, [&](const ListLine& line) { return line.entries == entries && !line.has_range; });
  };
  const Index columns = 1 + std::ranges::count_if(heading, boost::is_any_of(",;\t"));
  if ((lines.size() > 1 && all_have(2)) || (columns > 1 && all_have(columns)))
    lines.front().refuse(
        "a table's columns could mean several things; list only channels, or ranges as 100:103");
  // In a list that is wrapped, with many entries to a line, such a line is just its last two.
  if (lines.size() == 1 || std::ranges::max(lines, {}, &ListLine::entries).entries > 2) return;
  if (const auto found = std::ranges::find_if(lines, may_be_one_number); found != lines.end())
    found->refuse(
        "this could be one channel or two; write no mark between thousands, and one entry to a line");
}

std::string with_plain_marks(std::string_view text) {
  std::string plain(text);
  for (const auto& [mark, meaning] : std::initializer_list<std::pair<const char*, const char*>>{
           {"\r\n", "\n"}, {"\r", "\n"}, {"\ufeff", ""}, {"\u00a0", " "}, {"\u2013", "-"}, {"..", ":"}})
    plain = boost::replace_all_copy(plain, mark, meaning);
  return plain;
}

}  // namespace

std::vector<Range> parse_channel_list(std::string_view text) {
  if (std::ssize(text) > kMostListMib * kMebibyte)
    throw UsageError(fmt::format("past the limit of {} MiB for a list of channels", kMostListMib));
  const std::string plain = with_plain_marks(text);
  std::vector<Range> channels;
  std::vector<ListLine> lines;
  ListLine heading;
  Index number = 0;
  for (std::string_view rest = plain; !rest.empty(); rest.remove_prefix(rest.empty() ? 0 : 1)) {
    const std::string_view whole = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(whole.size());
    ListLine line{++number, whole.substr(0, whole.find('#'))};
    if (line.text.find_first_not_of(kBetweenEntries) == std::string_view::npos) continue;
    if (lines.empty() && is_heading(line.text)) {
      if (boost::icontains(line.text, "hz"))
        line.refuse("the list is of channels; for frequencies use --mask-mhz");
      heading = line;
      continue;
    }
    read_entries(line, channels);
    lines.push_back(line);
  }
  if (lines.empty() && heading.number > 0) heading.refuse("no channel follows this");
  if (!lines.empty()) refuse_tables(lines, heading.text);
  // Programs differ on whether 1 keeps a channel or drops it.
  if (channels.size() > 2 && std::ranges::all_of(channels, [](Range run) { return run.end <= 2; }))
    throw UsageError("it seems to have a 0 or a 1 for each channel; list the numbers of those to leave out");
  return channels;
}

}  // namespace beamsift::config
