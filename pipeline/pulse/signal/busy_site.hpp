#pragma once

// Simulated interference of a busy site: sparks, a radar, aircraft, phones, satellites and the mains.
// docs/performance.md lists its parts.

#include <array>
#include <span>
#include <vector>

#include "pipeline/core/header.hpp"

namespace beamsift {

// The first of several beams sees the site with a gain of 1. The logarithms of the others' gains have this
// deviation.
constexpr float kSiteGainScatter = 0.5;

// The site is defined from 1000 to 1500 MHz, and is stretched over the header's band. Any thread may read it.
class BusySite {
 public:
  BusySite(const Header& header, std::uint64_t seed);

  // Writes one spectrum's interference in the header's channels from `first` on, in deviations of the noise.
  void draw(Index spectrum, Index first, std::span<float> sigmas) const;

 private:
  struct Flash {
    Region region;  // in the header's channels
    float sigmas;
  };
  struct Satellite {
    double period_s;
    double phase;
    std::vector<float> spectrum;
  };

  template <class Shape>
  std::vector<float> across_band(const Shape& shape) const;
  void add_flash(double time_s, double length_s, double low_mhz, double band_mhz, double sigmas);

  Header header_;
  std::vector<Flash> flashes_;  // in order of their starts
  Index longest_flash_ = 0;
  std::array<Satellite, 3> satellites_;
  std::vector<float> hum_spectrum_;
  std::vector<float> arc_spectrum_;
  std::vector<float> arcs_;  // [spectrum]: their strength
};

}  // namespace beamsift
