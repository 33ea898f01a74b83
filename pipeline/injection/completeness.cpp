#include "pipeline/injection/completeness.hpp"

#include <cmath>
#include <span>

#include "pipeline/graph/search_kind.hpp"

namespace beamsift {
namespace {

// The list ends above the highest value that the configuration allows. S/N is finest near the usual
// thresholds.
constexpr auto kSnrEdges =
    std::to_array<double>({0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20, 25, 30, 50, 100, 300, 1e4});
Completeness::Bin bin_among(std::span<const double> edges, double value) {
  const auto above = std::upper_bound(edges.begin() + 1, edges.end() - 1, value);
  return {*(above - 1), *above};
}

std::optional<double> mean_of_count(double sum, Index count) {
  return count > 0 ? std::optional(sum / static_cast<double>(count)) : std::nullopt;
}

}  // namespace

void Tally::add(const Settlement& settled) {
  ++counts.at(static_cast<std::size_t>(settled.fate));
  if (settled.fate == Fate::recovered) snr_ratios += settled.reported_snr / settled.snr;
}

std::optional<double> Tally::recovered_fraction() const {
  return mean_of_count(static_cast<double>(count(Fate::recovered)), searched());
}

std::optional<double> Tally::mean_snr_ratio() const {
  return mean_of_count(snr_ratios, count(Fate::recovered));
}

void Completeness::add(const Settlement& settled) {
  total.add(settled);
  if (settled.fate == Fate::not_searched) return;
  const Injection& injection = settled.injection;
  const auto [name, slant] = injection.values.front();
  cells[{injection.kind->name, name, bin_among(kSnrEdges, settled.snr),
         bin_among(injection.slant_edges, std::abs(slant))}]
      .add(settled);
}

}  // namespace beamsift
