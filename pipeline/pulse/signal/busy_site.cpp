#include "pipeline/pulse/signal/busy_site.hpp"

#include <numbers>

#include "pipeline/injection/dice.hpp"

namespace beamsift {
namespace {

constexpr Bounds kSiteMhz{1000, 1500};

double bell(double distance, double sigma) { return std::exp(-0.5 * distance * distance / (sigma * sigma)); }

}  // namespace

template <class Shape>
std::vector<float> BusySite::across_band(const Shape& shape) const {
  std::vector<float> values(header_.channels);
  for (Index channel = 0; channel < header_.channels; ++channel) {
    const double share =
        (header_.reordered(static_cast<double>(channel)) + 0.5) / static_cast<double>(header_.channels);
    values[channel] = static_cast<float>(shape(std::lerp(kSiteMhz.low, kSiteMhz.high, share)));
  }
  return values;
}

void BusySite::add_flash(double time_s, double length_s, double low_mhz, double band_mhz, double sigmas) {
  const auto channel = [&](double mhz) {
    return std::llround((mhz - kSiteMhz.low) / (kSiteMhz.high - kSiteMhz.low) *
                        static_cast<double>(header_.channels));
  };
  const Range spectra =
      Range{0, std::max<Index>(1, static_cast<Index>(length_s / header_.spectrum_s))}.shifted(
          static_cast<Index>(time_s / header_.spectrum_s));
  flashes_.push_back({{spectra, header_.reordered(Range{channel(low_mhz), channel(low_mhz + band_mhz)})},
                      static_cast<float>(sigmas)});
  longest_flash_ = std::max(longest_flash_, spectra.size());
}

BusySite::BusySite(const Header& header, std::uint64_t seed) : header_(header), arcs_(header.spectra) {
  Dice dice(seed);
  const double duration_s = header.duration_s();
  const auto at_random = [&](double per_second, const auto& happen) {
    for (auto left = static_cast<Index>(per_second * duration_s); left > 0; --left)
      happen(dice.uniform({0, duration_s}));
  };
  at_random(1, [&](double time_s) {  // sparks
    const double length_s = dice.uniform({5e-4, 3e-3});
    const double low_mhz = dice.uniform({1000, 1250});
    const double band_mhz = dice.uniform({50, 250});
    add_flash(time_s, length_s, low_mhz, band_mhz, dice.log_uniform({1, 10}));
  });
  constexpr double kRadarHz = 341;
  constexpr double kRadarTurnS = 12;
  for (Index pulse = 0; static_cast<double>(pulse) < kRadarHz * duration_s; ++pulse) {
    const double time_s = static_cast<double>(pulse) / kRadarHz;
    const double away_s = std::fmod(time_s, kRadarTurnS) - 5;
    for (const double low_mhz : {1255, 1290})
      add_flash(time_s, 0, low_mhz, 4, 80 * bell(away_s, 0.05) + 3 * bell(away_s, 0.6));
  }
  at_random(200, [&](double time_s) {  // aircraft
    const double low_mhz = 1025 + 7 * static_cast<double>(dice.bits() % 18);
    add_flash(time_s, 0, low_mhz, 2, dice.log_uniform({std::sqrt(10), 50}));
  });
  at_random(6, [&](double time_s) {  // phones
    const double low_mhz = std::array{1100, 1200, 1430}[dice.bits() % 3];
    const double length_s = dice.uniform({1e-3, 1e-2});
    add_flash(time_s, length_s, low_mhz, 20, dice.log_uniform({1, 10}));
  });
  std::ranges::stable_sort(flashes_, {}, [](const Flash& flash) { return flash.region.spectra.begin; });

  for (std::size_t i = 0; const double centre_mhz : {1176, 1227, 1268}) {
    satellites_[i++] = {dice.uniform({5, 12}), dice.uniform({0, 6}), across_band([&](double mhz) {
                          const double angle = std::numbers::pi * (mhz - centre_mhz) / 12;
                          return angle == 0 ? 8 : 8 * std::pow(std::sin(angle) / angle, 2);
                        })};
  }
  hum_spectrum_ = across_band([](double mhz) { return 0.15 * (1.5 - (mhz - 1000) / 500); });
  arc_spectrum_ = across_band([](double mhz) { return std::pow(mhz / 1000, -8); });
  at_random(0.25, [&](double time_s) {  // a power line arcs at each peak of the mains
    for (int arc = 0; arc < 30; ++arc) {
      const auto spectrum = static_cast<Index>((time_s + 0.01 * arc) / header.spectrum_s);
      arcs_[std::min(spectrum, header.spectra - 1)] += static_cast<float>(dice.log_uniform({0.2, 2}));
    }
  });
}

void BusySite::draw(Index spectrum, Index first, std::span<float> sigmas) const {
  const auto add = [&](const std::vector<float>& shape, double strength) {
    for (std::size_t i = 0; i < sigmas.size(); ++i)
      sigmas[i] += static_cast<float>(strength) * shape[first + i];
  };
  const double angle = 2 * std::numbers::pi * static_cast<double>(spectrum) * header_.spectrum_s;
  std::ranges::fill(sigmas, 0);
  add(hum_spectrum_, std::sin(50 * angle));
  for (const Satellite& satellite : satellites_)
    add(satellite.spectrum, std::pow(std::sin(angle / satellite.period_s + satellite.phase), 4));
  if (arcs_[spectrum] > 0) add(arc_spectrum_, arcs_[spectrum]);
  const auto start = [](const Flash& flash) { return flash.region.spectra.begin; };
  for (auto flash = std::ranges::upper_bound(flashes_, spectrum - longest_flash_, {}, start);
       flash != flashes_.end() && start(*flash) <= spectrum; ++flash) {
    if (!flash->region.spectra.contains(spectrum)) continue;
    const Range lit = flash->region.channels.shifted(-first).within({0, std::ssize(sigmas)});
    for (Index i = lit.begin; i < lit.end; ++i) sigmas[i] += flash->sigmas;
  }
}

}  // namespace beamsift
