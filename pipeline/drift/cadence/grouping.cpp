#include "pipeline/drift/cadence/grouping.hpp"

#include <fmt/core.h>

#include <iterator>

#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

// No slew takes this long.
constexpr double kCadenceBreakS = 3600;

// The bands of neighbouring compute nodes may overlap a little, and one node's may move a little.
bool share_band(const Scan& a, const Scan& b) {
  const double shared = std::min(a.high_hz(), b.high_hz()) - std::max(a.low_hz(), b.low_hz());
  return shared > 0.5 * std::min(a.high_hz() - a.low_hz(), b.high_hz() - b.low_hz());
}

std::vector<Cadence> split_bands(std::vector<Scan> scans) {
  std::ranges::stable_sort(scans, {}, &Scan::start_s);
  std::vector<Cadence> bands;
  for (Scan& scan : scans) {
    auto band =
        std::ranges::find_if(bands, [&](const Cadence& other) { return share_band(other.back(), scan); });
    if (band == bands.end()) {
      band = bands.emplace(band);
    } else if (scan.start_s() - band->back().start_s() < 0.5 * scan.header.spectrum_s) {
      throw UsageError(fmt::format(
          "{} and {} start at the same time in the same band; --skip one, or search them with --beams",
          band->back().name(), scan.name()));
    }
    band->push_back(std::move(scan));
  }
  std::ranges::stable_sort(bands, {}, [](const Cadence& band) { return band.front().low_hz(); });
  return bands;
}

// Each of these returns how many of the scans belong with the first.

Index until_break(std::span<const Scan> scans) {
  const auto last = std::ranges::adjacent_find(scans, [](const Scan& scan, const Scan& next) {
    return next.start_s() - scan.end_s() > kCadenceBreakS;
  });
  return std::min(last - scans.begin() + 1, std::ssize(scans));
}

Index until_pattern_ends(std::span<const Scan> scans, Index length) {
  if (std::ssize(scans) % length == 0) return length;
  throw UsageError(fmt::format("the pattern has {} letters, which do not fit {}", length, span_text(scans)));
}

// A new target is a new source that comes back two scans later, once the old one has come back too.
Index until_new_target(std::span<const Scan> scans) {
  const auto source = [&](Index i) { return scans[i].target(); };
  std::map<std::string, Index> visits;
  const auto starts = [&](Index i) {
    return i + 2 < std::ssize(scans) && !visits.contains(source(i)) && source(i + 2) == source(i) &&
           source(i + 1) != source(i) && source(i + 1) != source(0);
  };
  for (Index i = 0; i < std::ssize(scans); ++visits[source(i++)]) {
    if (i == 0 || visits[source(0)] < 2 || !starts(i)) continue;
    if (source(i - 1) == source(0) && starts(i + 1)) {
      throw UsageError(
          fmt::format("a new cadence may begin at {} or at {}; give --pattern, or --skip one cadence",
                      scans[i].name(), scans[i + 1].name()));
    }
    return i;
  }
  return std::ssize(scans);
}

}  // namespace

std::vector<Cadence> group_scans(std::vector<Scan> scans, Index length) {
  std::vector<Cadence> cadences;
  for (Cadence& band : split_bands(std::move(scans))) {
    for (std::span<Scan> rest = band; !rest.empty();) {
      // A pattern that names every scan makes them one cadence, however far apart they are.
      std::span<Scan> run = std::ssize(band) == length ? rest : rest.first(until_break(rest));
      for (rest = rest.subspan(run.size()); !run.empty(); run = run.subspan(cadences.back().size())) {
        const Index count = length > 0 ? until_pattern_ends(run, length) : until_new_target(run);
        cadences.emplace_back(std::make_move_iterator(run.begin()),
                              std::make_move_iterator(run.begin() + count));
      }
    }
  }
  return cadences;
}

std::string span_text(std::span<const Scan> scans) {
  const Scan& first = scans.front();
  return fmt::format("the {} scan(s) of {:.4f} to {:.4f} MHz from {} on", scans.size(), 1e-6 * first.low_hz(),
                     1e-6 * first.high_hz(), first.name());
}

}  // namespace beamsift
