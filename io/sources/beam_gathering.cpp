#include "io/sources/beam_gathering.hpp"

#include <numeric>

#include "pipeline/core/errors.hpp"

namespace beamsift {

bool are_fellow_beams(const Header& first, const Header& other) {
  if (!declares_beams(first) || !declares_beams(other) || first.beam_count != other.beam_count ||
      first.bits != other.bits || first.polarisations != other.polarisations)
    return false;
  try {
    require_simultaneous(first, other);
  } catch (const InputError&) {
    return false;
  }
  return first.beam_number != other.beam_number;
}

std::vector<Index> beam_places(std::span<const Header> headers) {
  std::vector<Index> places(headers.size());
  const Index origin = std::min<Index>(headers.front().beam_number.value_or(0), 1);
  std::ranges::transform(headers, places.begin(),
                         [&](const Header& header) { return header.beam_number.value_or(0) - origin; });
  if (headers.size() == 1 || places.back() >= headers.front().beam_count)
    std::iota(places.begin(), places.end(), 0);
  return places;
}

}  // namespace beamsift
