#include "config/node.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <fstream>
#include <numeric>
#include <set>

#include "pipeline/core/errors.hpp"

namespace beamsift::config {
namespace {

// A word within this many edits of a valid key is reported as a misspelling of that key. It is a judgement:
// two edits cover a pair of swapped letters, and more would match unrelated short keys.
constexpr std::size_t kMostTypos = 2;

// Levenshtein's distance: the fewest letters to insert, delete or replace to turn `a` into `b`.
std::size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t best =
          std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

// A wrong name or permission is the user's to mend. Any other cause, such as a lack of memory or a disk that
// does not answer, may pass, so it must not give the exit status that systemd never retries.
[[noreturn]] void cannot_read(const std::filesystem::path& file, std::error_code error) {
  constexpr std::array kLasting{ENOENT, ENOTDIR, EISDIR, ELOOP, ENAMETOOLONG, EACCES, EPERM, ENOTSUP};
  if (std::ranges::count(kLasting, error.value()) == 0) throw std::system_error(error, file.string());
  throw UsageError(fmt::format("{}: {}", file.string(), error.message()));
}

std::string whole_text(const std::filesystem::path& file) try {
  std::ifstream in(file, std::ios::binary);
  if (!in) cannot_read(file, {errno, std::generic_category()});
  return {std::istreambuf_iterator<char>(in), {}};
} catch (const std::ios::failure& failure) {
  cannot_read(file, failure.code());
}

// Stores a value in a field's member, whatever the member's type.
struct FromYaml {
  const Node& value;
  const Field& field;

  void operator()(double* number) const { *number = value.number(field.bounds); }
  void operator()(Index* number) const { *number = value.integer(field.bounds); }
  void operator()(bool* flag) const { *flag = value.boolean(); }
  void operator()(std::string* text) const { *text = value.text(); }
  void operator()(const Choice& choice) const { *choice.place = value.position_in(choice.words); }
  template <class T>
  void operator()(std::optional<T>* member) const {
    value.is("auto") ? member->reset() : (*this)(&member->emplace());
  }
  void operator()(Bounds* range) const {
    const std::vector<Node> ends = value.one_or_more();
    if (ends.size() > 2) value.refuse("expected one number, or two as [low, high]");
    *range = {ends.front().number(field.bounds), ends.back().number(field.bounds)};
    if (range->low > range->high) value.refuse("the first number is above the second");
  }
  void operator()(std::vector<SkyPosition>* positions) const {
    for (const Node& item : value.items()) {
      const std::vector<Node> angles = item.items();
      if (angles.size() != 2) item.refuse("expected two numbers, as [ra_deg, dec_deg]");
      positions->push_back({angles[0].number({-360, 360}), angles[1].number({-90, 90})});
    }
    if (std::ssize(*positions) > kMaxBeams) value.refuse("there are at most 4096 beams");
  }
  // Members of the other types occur only in candidates, and never in settings.
  void operator()(void* /*member*/) const { value.refuse("it cannot be set"); }
};

}  // namespace

Node::Key::Key(const Field& field)
    : Key(field.name, [field](const Node& value) {
        // For a plain number, `auto` keeps the default that its struct starts with.
        if (!field.none || !value.is("auto")) std::visit(FromYaml{value, field}, field.member);
      }) {}

std::string read_whole(const std::filesystem::path& file, Index most_mib, const char* what) {
  std::error_code error;
  const auto bytes = static_cast<Index>(std::filesystem::file_size(file, error));
  if (error) cannot_read(file, error);
  if (bytes > most_mib * kMebibyte)
    throw UsageError(fmt::format("{}: past the limit of {} MiB for {}", file.string(), most_mib, what));
  return whole_text(file);
}

Node Node::parse(const std::filesystem::path& file) {
  // The limit keeps a data file that is given by mistake from being read whole.
  constexpr Index kMostMib = 1;
  const std::string text = read_whole(file, kMostMib, "a configuration file");
  // The parser would take all that follows a comment for part of it.
  if (text.find('\r') != std::string::npos && text.find('\n') == std::string::npos)
    throw UsageError(file.string() + ": its lines end in a bare CR; save it with LF or CRLF");
  try {
    // The parser lets an unclosed quote swallow the rest of the file, unless the last line is unfinished.
    std::vector<YAML::Node> documents = YAML::LoadAll(text.ends_with('\n') ? text + '#' : text);
    const auto count = std::ranges::count(documents, false, &YAML::Node::IsNull);
    if (count > 1)
      throw UsageError(file.string() + ": holds several YAML documents; remove the '---' between them");
    return {count == 0 ? YAML::Node() : *std::ranges::find(documents, false, &YAML::Node::IsNull),
            file.string(), 1, ""};
  } catch (const YAML::Exception& failure) {
    throw UsageError(
        fmt::format("{}:{}: not valid YAML: {}; tabs, no-break spaces and unclosed quotes are common causes",
                    file.string(), failure.mark.line + 1, failure.msg));
  }
}

void Node::refuse(const std::string& why) const {
  throw UsageError(fmt::format("{}:{}: {}{}{}", file_, line_, key_, key_.empty() ? "" : ": ", why));
}

void Node::keys(const Keys& allowed) const {
  if (value_.IsNull()) return;
  if (!value_.IsMap())
    refuse(fmt::format("expected keys with values, such as '{}: ...'", allowed.front().name));
  std::set<std::string> seen;
  for (const auto& entry : value_) {
    const std::string name = entry.first.Scalar();
    const Node child(entry.second, file_, entry.first.Mark().line + 1,
                     key_.empty() ? name : key_ + '.' + name);
    const auto nearest =
        std::ranges::min_element(allowed, {}, [&](const Key& key) { return edit_distance(name, key.name); });
    if (nearest->name != name)
      child.refuse(fmt::format("unknown key; the nearest valid one is '{}'", nearest->name));
    if (!seen.insert(name).second) child.refuse("given twice");
    nearest->read(child);
  }
}

std::string Node::one_key_of(const std::vector<std::string>& names) const {
  std::vector<std::string> present;
  std::ranges::copy_if(names, std::back_inserter(present),
                       [&](const std::string& name) { return value_.IsMap() && value_[name].IsDefined(); });
  if (present.size() == 1) return present.front();
  if (!present.empty())
    refuse(fmt::format("{} each need an entry of their own, after a '-'", fmt::join(present, " and ")));
  if (value_.IsMap()) {
    for (const auto& entry : value_) {
      const std::string name = entry.first.Scalar();
      const auto near = std::ranges::find_if(
          names, [&](const std::string& valid) { return edit_distance(name, valid) <= kMostTypos; });
      if (near != names.end())
        refuse(fmt::format("'{}': unknown key; the nearest valid one is '{}'", name, *near));
    }
  }
  refuse(fmt::format("expected one of the keys {}, with its value", fmt::join(names, ", ")));
}

std::vector<Node> Node::one_or_more() const {
  return value_.IsSequence() && value_.size() > 0 ? items() : std::vector{*this};
}

std::vector<Node> Node::items() const {
  if (!value_.IsSequence() && !value_.IsNull()) refuse("expected a list");
  std::vector<Node> items;
  for (const auto& item : value_) items.push_back({item, file_, item.Mark().line + 1, key_});
  return items;
}

std::string Node::text() const {
  if (!value_.IsScalar() || value_.Scalar().empty()) refuse("expected one value");
  return value_.Scalar();
}

std::filesystem::path Node::path() const {
  const std::string given = text();
  // Text that is pasted from a document brings these characters. The daemon would make a folder of that
  // name, and watch it in vain.
  for (const char* stray : {"\u00a0", "\u200b", "\u2018", "\u2019", "\u201c", "\u201d"}) {
    if (given.starts_with(stray) || given.ends_with(stray))
      refuse(
          fmt::format("'{}' starts or ends with a curly quote or an invisible space; type it again", given));
  }
  try {
    return expand_home(given);
  } catch (const UsageError& error) {
    refuse(error.what());
  }
}

double Node::number(Bounds bounds) const {
  const std::string given = text();
  double value = 0;
  if (Index whole = 0; given.starts_with("0x") && YAML::convert<Index>::decode(value_, whole)) {
    value = static_cast<double>(whole);
  } else if (!YAML::convert<double>::decode(value_, value)) {
    value = NAN;
  }
  if (!bounds.hold(value))
    refuse(fmt::format("'{}' is not a number from {} to {}", given, bounds.low, bounds.high));
  return value;
}

Index Node::integer(Bounds bounds) const {
  const double value = number(bounds);
  if (value != std::floor(value)) refuse(fmt::format("'{}' is not a whole number", text()));
  return static_cast<Index>(value);
}

bool Node::boolean() const {
  bool value = false;
  if (!YAML::convert<bool>::decode(value_, value))
    refuse(fmt::format("'{}' is not true, false or auto", text()));
  return value;
}

Address Node::address() const {
  const std::optional<Address> address = Address::parse(text());
  if (!address) refuse(fmt::format("'{}' is not HOST:PORT, such as 127.0.0.1:7100", text()));
  return *address;
}

Index Node::position_in(std::span<const char* const> words) const {
  const auto found = std::ranges::find(words, text());
  if (found == words.end()) refuse(fmt::format("'{}' is not one of {}", text(), fmt::join(words, ", ")));
  return found - words.begin();
}

}  // namespace beamsift::config
