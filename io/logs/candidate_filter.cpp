#include "io/logs/candidate_filter.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/lexical_cast/try_lexical_convert.hpp>

#include <chrono>

#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

std::vector<std::string> parts_of(const std::string& text, char separator) {
  std::vector<std::string> parts;
  boost::split(parts, text, [separator](char letter) { return letter == separator; });
  for (std::string& part : parts) boost::trim(part);
  return parts;
}

// A range as users write it, "MIN:MAX", where either end may be left out. With `low_alone`, "MIN" will do
// too.
struct Interval {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  Interval(const std::string& text, bool low_alone) {
    const std::vector<std::string> ends = parts_of(text, ':');
    const auto read = [](const std::string& end, double& value) {
      return end.empty() || boost::conversion::try_lexical_convert(end, value);
    };
    if (ends.size() > 2 || (ends.size() == 1 && !low_alone) || !read(ends[0], low) ||
        (ends.size() == 2 && !read(ends[1], high)) || !(low <= high))
      throw UsageError(fmt::format("'{}' is not MIN:MAX, MIN: or :MAX, with rising numbers", text));
  }
  bool overlaps(double from, double to) const { return to >= low && from <= high; }
};

std::vector<std::string> words_among(const std::string& text, const std::vector<std::string>& known) {
  std::vector<std::string> words = parts_of(text, ',');
  for (const std::string& word : words) {
    if (std::ranges::count(known, word) == 0)
      throw UsageError(fmt::format("'{}' is not one of {}", word, fmt::join(known, ", ")));
  }
  return words;
}

std::vector<Index> beams_in(const std::string& text) {
  std::vector<Index> beams;
  for (const std::string& word : parts_of(text, ',')) {
    Index beam = 0;
    if (word != "mean" && (!boost::conversion::try_lexical_convert(word, beam) || beam < 0))
      throw UsageError(fmt::format("'{}' is not a beam's number, or mean", word));
    beams.push_back(word == "mean" ? kBeamMean : beam);
  }
  return beams;
}

// Turns a user's date or time into the start of a time as the logs write it, so that the two compare as text.
std::string utc_prefix(const std::string& text) {
  constexpr std::string_view kShape = "0000-00-00T00:00:00.000";
  std::string prefix = text.substr(0, text.size() - (text.ends_with('Z') ? 1 : 0));
  std::ranges::replace(prefix, ' ', 'T');
  std::string shape = prefix;
  std::ranges::replace_if(
      shape, [](unsigned char letter) { return std::isdigit(letter) != 0; }, '0');
  if (!kShape.starts_with(shape) || shape.size() < kShape.find('T'))
    throw UsageError(
        fmt::format("'{}' is not a date or time in UTC, as 2024-03-01 or 2024-03-01T12:00", text));
  return prefix;
}

// The MJD at which the day of a utc_prefix() begins.
double mjd_of_day(const std::string& prefix) {
  const std::chrono::year_month_day day(std::chrono::year(std::stoi(prefix.substr(0, 4))),
                                        std::chrono::month(std::stoi(prefix.substr(5, 2))),
                                        std::chrono::day(std::stoi(prefix.substr(8, 2))));
  return kUnixEpochMjd + static_cast<double>(std::chrono::sys_days(day).time_since_epoch().count());
}

}  // namespace

CandidateFilter::Test CandidateFilter::test_for(const std::string& key, const std::string& text) {
  const auto among = [](auto values, auto field) -> Test {
    return [values, field](const Candidate& candidate) {
      return std::ranges::count(values, std::invoke(field, candidate)) > 0;
    };
  };
  const auto between = [&](double Candidate::*field) -> Test {
    return [range = Interval(text, key == "snr"), field](const Candidate& candidate) {
      return range.overlaps(candidate.*field, candidate.*field);
    };
  };
  if (key == "kind") {
    std::vector<std::string> names;
    std::ranges::transform(search_kinds(), std::back_inserter(names), &SearchKind::name);
    return among(words_among(text, names), [](const Candidate& candidate) { return candidate.kind->name; });
  }
  if (key == "verdict")
    return among(words_among(text, {kVerdictNames.begin(), kVerdictNames.end()}), &Candidate::verdict_name);
  if (key == "beam") return among(beams_in(text), &Candidate::beam);
  if (key == "source") return among(std::array{text}, &Candidate::source);
  if (key == "observation") return among(std::array{text}, &Candidate::observation);
  if (key == "group") return among(std::array{text}, &Candidate::group);
  if (key == "known" || key == "label")
    return among(std::array{text == kNoValue ? std::string() : text},
                 key == "known" ? &Candidate::known : &Candidate::label);
  if (key == "snr") return between(&Candidate::snr);
  if (key == "time") return between(&Candidate::time_s);
  if (key == "mjd") return between(&Candidate::mjd);
  if (const auto* row = std::ranges::find(kKeys, key, &Key::name);
      row != kKeys.end() && row->kind != nullptr) {
    return [range = Interval(text, false), kind = find_search_kind(row->kind)](const Candidate& candidate) {
      return candidate.kind == kind && range.overlaps(kind->slant(candidate), kind->slant(candidate));
    };
  }
  if (key == "since")
    return [first = utc_prefix(text)](const Candidate& candidate) { return candidate.utc >= first; };
  if (key == "until") {
    return [last = utc_prefix(text)](const Candidate& candidate) {
      return candidate.utc.compare(0, last.size(), last) <= 0;
    };
  }
  if (key != "frequency") throw UsageError("there is no such filter");
  return [range = Interval(text, false)](const Candidate& candidate) {
    const Bounds band = candidate.kind->band(candidate);
    return range.overlaps(band.low, band.high);
  };
}

void CandidateFilter::set(const std::string& key, const std::string& text) {
  tests_.insert_or_assign(key, test_for(key, text));
  texts_.insert_or_assign(key, text);
}

std::pair<double, double> CandidateFilter::range_of(const std::string& key) const {
  const Interval range(texts_.contains(key) ? texts_.at(key) : ":", true);
  return {range.low, range.high};
}

bool CandidateFilter::leaves_room_for(const SearchKind& kind) const {
  return admits_kind(kind) && std::ranges::none_of(kKeys, [&](const Key& key) {
           return key.kind != nullptr && key.kind != kind.name && tests_.contains(key.name);
         });
}

bool CandidateFilter::takes_whole_observations() const {
  return tests_.size() == tests_.count("kind") + tests_.count("observation");
}

std::optional<std::string> CandidateFilter::why_nothing_passes() const {
  if (std::ranges::none_of(search_kinds(), [&](const SearchKind* kind) { return leaves_room_for(*kind); }))
    return "only pulses have a dm, and only tones a drift";
  if (!admits("label", {})) return "a new candidate has no label";
  for (const char* key : {"snr", "frequency", "dm"}) {
    if (range_of(key).second < 0) return fmt::format("no {} is negative", key);
  }
  const std::string since = texts_.contains("since") ? utc_prefix(texts_.at("since")) : "";
  const std::string until = texts_.contains("until") ? utc_prefix(texts_.at("until")) : "";
  if (since.compare(0, until.size(), until) > 0) return "since is later than until";
  const auto [first_mjd, last_mjd] = range_of("mjd");
  if ((!since.empty() && mjd_of_day(since) > last_mjd) ||
      (!until.empty() && mjd_of_day(until) + 1 <= first_mjd))
    return "its mjd is not between since and until";
  return std::nullopt;
}

CandidateFilter CandidateFilter::or_verdicts(const std::string& verdicts) const {
  CandidateFilter filter = *this;
  filter.tests_.emplace("verdict", test_for("verdict", verdicts));
  return filter;
}

bool CandidateFilter::passes(const Candidate& candidate) const {
  return std::ranges::all_of(tests_, [&](const auto& entry) { return entry.second(candidate); });
}

bool CandidateFilter::admits_observation(const Candidate& candidate) const {
  return std::ranges::all_of(kObservationKeys, [&](const char* key) { return admits(key, candidate); });
}

bool CandidateFilter::admits(const std::string& key, const Candidate& candidate) const {
  return !tests_.contains(key) || tests_.at(key)(candidate);
}

}  // namespace beamsift
