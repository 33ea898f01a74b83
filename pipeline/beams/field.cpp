#include "pipeline/beams/field.hpp"

#include <fmt/core.h>

#include <numbers>

#include "pipeline/beams/cancelling.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

constexpr double kRadiansPerDegree = std::numbers::pi / 180;
// Among fewer coherent beams than this, most are neighbours, and a prediction from the few others adds much
// noise of its own. The number is a judgement, not a measurement.
constexpr Index kFewestBeamsToCancel = 8;
// By default, beams adjoin within this many times the usual spacing. It lies between the diagonal of a square
// grid, sqrt(2), and the second ring of a hexagonal grid, sqrt(3). So a beam has eight or six neighbours.
constexpr double kNeighbourSpacings = 1.55;
// If the beams' width is known, they adjoin within this many widths. A source halfway between two Gaussian
// beams that are n widths apart has 2^(-n^2) of their gain, which at 2 is no more than a far sidelobe's.
constexpr double kNeighbourWidths = 2;
// Elongated beams are packed in rows that lie much further apart than the beams within a row. link_rows()
// joins beams up to this many times the neighbours' distance. The factor is a judgement, not a measurement: a
// larger one suits longer beams, but also joins beams across real holes in the field.
constexpr double kMostElongation = 4;
// Beam c lies between a and b if ac^2 + bc^2 is under this share of ab^2. At 1, that is the circle of which
// ab is a diameter. The corners of a rectangular grid lie exactly on that circle, so a margin keeps rounding
// from deciding. Its size is a judgement.
constexpr double kWellInside = 0.95;
// The default max_beams is this times the root of the number of beams, and at least kLeastMaxBeams. Both are
// judgements, not measurements. Higher values spare bright sources that show in many sidelobes, and let more
// interference through.
constexpr double kMaxBeamsPerRoot = 1.5;
constexpr Index kLeastMaxBeams = 4;

std::array<double, 3> direction_of(SkyPosition position) {
  const double ra = position.ra_deg * kRadiansPerDegree;
  const double dec = position.dec_deg * kRadiansPerDegree;
  return {std::cos(dec) * std::cos(ra), std::cos(dec) * std::sin(ra), std::sin(dec)};
}

double chord(const std::array<double, 3>& a, const std::array<double, 3>& b) {
  return std::sqrt((a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1]) +
                   (a[2] - b[2]) * (a[2] - b[2]));
}

}  // namespace

BeamField::BeamField(Index beams, const BeamSettings& settings,
                     std::span<const std::optional<Header>> headers, std::span<const Index> numbers)
    : count(beams),
      measures(beams > 1 && settings.coincidence),
      max_beams(settings.max_beams > 0
                    ? settings.max_beams
                    : std::max(kLeastMaxBeams, static_cast<Index>(kMaxBeamsPerRoot * std::sqrt(beams)))),
      directions_(beams),
      links_(beams) {
  if (beams == 1) return;
  const Index last = numbers.empty() ? beams - 1 : numbers.back();
  if (!settings.positions.empty() && std::ssize(settings.positions) <= last) {
    throw InputError(fmt::format("its beams are 0 to {}, and search.beams.positions lists {}", last,
                                 settings.positions.size()));
  }
  // The incoherent beam may be absent from this observation, as long as the headers say that it exists.
  if (settings.incoherent > last &&
      (headers.empty() || !headers.front() || settings.incoherent >= headers.front()->beam_count)) {
    throw InputError(fmt::format("its beams are 0 to {}, and the incoherent beam is set to {}", last,
                                 *settings.incoherent));
  }

  std::vector<Index> coherent;
  for (Index beam = 0; beam < beams; ++beam) {
    const Index number = numbers.empty() ? beam : numbers[beam];
    const Header* header = headers.empty() || !headers[beam] ? nullptr : &*headers[beam];
    if (header != nullptr) antennas = header->antennas;
    if (antennas > 0 ? header != nullptr && header->incoherent : number == settings.incoherent) {
      incoherent = beam;
      continue;
    }
    if (headers.empty() || header != nullptr) coherent.push_back(beam);
    if (number < std::ssize(settings.positions)) {
      directions_[beam] = direction_of(settings.positions[number]);
    } else if (header != nullptr && header->ra_deg && header->dec_deg) {
      directions_[beam] = direction_of({*header->ra_deg, *header->dec_deg});
    }
  }

  // Some writers give every beam the telescope's pointing. The spacing is then 0, and the field is not
  // mapped.
  const double stated_deg =
      settings.neighbour_deg > 0 ? settings.neighbour_deg : kNeighbourWidths * settings.width_deg.value_or(0);
  if (const double spacing_deg = usual_spacing_deg(); spacing_deg > 0)
    neighbour_deg = stated_deg > 0 ? stated_deg : kNeighbourSpacings * spacing_deg;
  neighbour_chord_ = 2 * std::sin(std::min(neighbour_deg, 180.0) * kRadiansPerDegree / 2);
  if (mapped() && stated_deg == 0) link_rows(kMostElongation * neighbour_chord_);

  // Formed beams share their antennas' own noise, in the same measure as they share a source. Predicting one
  // from the others would take out more signal than noise.
  if (!settings.cancel || antennas > 0 || std::ssize(coherent) < kFewestBeamsToCancel) return;
  // The references are the middles of equal shares of the coherent beams that have data.
  const Index chosen = std::min<Index>(kReferences, std::ssize(coherent));
  for (Index i = 0; i < chosen; ++i)
    references.push_back(coherent[(2 * i + 1) * std::ssize(coherent) / 2 / chosen]);
}

// The median distance from a beam to the nearest other beam; 0 if fewer than two have positions.
double BeamField::usual_spacing_deg() const {
  std::vector<Direction> known;
  for (const std::optional<Direction>& direction : directions_) {
    if (direction) known.push_back(*direction);
  }
  if (known.size() < 2) return 0;
  std::vector<double> nearest(known.size(), 2);
  for (std::size_t a = 0; a < known.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      const double apart = chord(known[a], known[b]);
      nearest[a] = std::min(nearest[a], apart);
      nearest[b] = std::min(nearest[b], apart);
    }
  }
  std::ranges::sort(nearest);
  return 2 * std::asin(nearest[nearest.size() / 2] / 2) / kRadiansPerDegree;
}

// Makes two beams neighbours if they are within `longest_chord` and no third beam lies between them.
void BeamField::link_rows(double longest_chord) {
  const auto squared = [&](Index a, Index b) { return std::pow(chord(*directions_[a], *directions_[b]), 2); };
  for (Index a = 0; a < count; ++a) {
    std::vector<Index> near;
    for (Index b = 0; placed(a) && b < count; ++b) {
      if (placed(b) && squared(a, b) <= longest_chord * longest_chord) near.push_back(b);
    }
    std::ranges::copy_if(near, std::back_inserter(links_[a]), [&](Index b) {
      return std::ranges::none_of(
          near, [&](Index c) { return squared(a, c) + squared(b, c) < kWellInside * squared(a, b); });
    });
  }
}

bool BeamField::neighbours(Index a, Index b) const {
  return placed(a) && placed(b) &&
         (chord(*directions_[a], *directions_[b]) <= neighbour_chord_ ||
          std::ranges::binary_search(links_[a], b));
}

unsigned BeamField::predictors(Index beam) const {
  unsigned bits = 0;
  for (std::size_t i = 0; i < references.size() && beam != incoherent; ++i) {
    if (references[i] != beam && !neighbours(references[i], beam)) bits |= 1U << i;
  }
  return bits;
}

}  // namespace beamsift
