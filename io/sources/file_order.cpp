#include "io/sources/file_order.hpp"

#include <cstring>
#include <map>
#include <numeric>
#include <set>

#include "io/sources/joined_source.hpp"

namespace beamsift {
namespace {

// Counts the letters that two names share at their starts, and those that they share at their ends.
Index shared_letters(std::string_view a, std::string_view b) {
  return (std::ranges::mismatch(a, b).in1 - a.begin()) +
         (std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin());
}

// Keeps the file whose name shares the most letters. The index is -1 if none was offered, or if the best two
// tie.
struct BestMatch {
  void offer(Index file, Index letters) {
    if (letters >= most) index = letters > most ? file : -1;
    most = std::max(most, letters);
  }

  Index index = -1;
  Index most = -1;
};

// The name as a locale sorts it, without regard to case and punctuation.
std::string collated(std::string name) {
  std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name;
}

}  // namespace

std::vector<std::vector<Index>> find_runs(std::span<const NamedHeader> files) {
  const Index count = std::ssize(files);
  // The files by their beam number and their start in seconds.
  std::multimap<std::pair<std::optional<Index>, double>, Index> starts;
  for (Index i = 0; i < count; ++i) {
    if (const std::optional<Header>& header = files[i].header)
      starts.emplace(std::pair(header->beam_number, header->start_mjd * kDaySeconds), i);
  }
  std::vector<BestMatch> next(count);
  std::vector<BestMatch> before(count);
  for (const auto& [start, i] : starts) {
    const Header& header = *files[i].header;
    const double end_s = start.second + header.duration_s();
    // This only narrows the search. It is wider than the 1.5 spectra and 2 microseconds that continues()
    // allows at most.
    const double reach_s = 2 * header.spectrum_s + 1e-5;
    const auto last = starts.upper_bound({start.first, end_s + reach_s});
    for (auto other = starts.lower_bound({start.first, end_s - reach_s}); other != last; ++other) {
      const Index j = other->second;
      if (other->first <= start || !continues(header, *files[j].header)) continue;
      next[i].offer(j, shared_letters(files[i].name, files[j].name));
      before[j].offer(i, shared_letters(files[i].name, files[j].name));
    }
  }
  // Two files are linked only if each is the other's best match.
  std::vector<std::vector<Index>> runs;
  for (Index i = 0; i < count; ++i) {
    if (before[i].index >= 0 && next[before[i].index].index == i) continue;
    std::vector<Index>& run = runs.emplace_back(1, i);
    for (Index j = next[i].index; j >= 0 && before[j].index == run.back(); j = next[j].index)
      run.push_back(j);
  }
  std::ranges::sort(runs, {}, [](const std::vector<Index>& run) { return std::ranges::min(run); });
  return runs;
}

std::vector<Index> order_of_beams(std::span<const NamedHeader> files) {
  std::vector<Index> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  std::set<Index> numbers;
  for (const NamedHeader& file : files) {
    if (file.header && file.header->beam_number) numbers.insert(*file.header->beam_number);
  }
  if (numbers.size() == files.size()) {
    std::ranges::sort(order, {}, [&](Index i) { return *files[i].header->beam_number; });
  } else if (std::ranges::is_sorted(files, {}, &NamedHeader::name) ||
             std::ranges::is_sorted(files, {}, [](const NamedHeader& file) { return collated(file.name); })) {
    // Only names that are the same but for their numbers have a natural order.
    const auto without_digits = [](std::string name) {
      std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
      return name;
    };
    const auto alike = [&](const NamedHeader& file) {
      return without_digits(file.name) == without_digits(files[0].name);
    };
    if (std::ranges::all_of(files, alike)) {
      std::ranges::stable_sort(order, [&](Index a, Index b) {
        return strverscmp(files[a].name.c_str(), files[b].name.c_str()) < 0;
      });
    }
  }
  return order;
}

}  // namespace beamsift
