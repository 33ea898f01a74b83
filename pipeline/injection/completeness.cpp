#include "pipeline/injection/completeness.hpp"

#include <cmath>
#include <span>

namespace beamsift {
namespace {

// Each list ends above the highest value that the configuration allows. S/N is finest near the usual
// thresholds.
constexpr auto kSnrEdges =
    std::to_array<double>({0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20, 25, 30, 50, 100, 300, 1e4});
constexpr auto kDriftEdges =
    std::to_array<double>({0, 0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 1000, 1e7});
constexpr auto kDmEdges = std::to_array<double>({0, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 1e4, 1e7});

Completeness::Bin bin_of(std::span<const double> edges, double value) {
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
  const Bin sweep = injection.kind == SignalKind::pulse ? bin_of(kDmEdges, injection.dm)
                                                        : bin_of(kDriftEdges, std::abs(injection.drift_hz_s));
  cells[{injection.kind, bin_of(kSnrEdges, settled.snr), sweep}].add(settled);
}

}  // namespace beamsift
