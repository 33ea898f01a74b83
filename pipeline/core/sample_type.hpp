#pragma once

// The types that raw samples can have once they are read, and a way to write one loop for all of them.

#include <cstdint>

namespace beamsift {

// The type of a sample in the multibeam buffer. Readers widen samples of 1, 2 and 4 bits to uint8, and give
// float32 when they sum polarisations.
enum class SampleType { uint8, int8, uint16, int16, float32 };

// Calls `visit` with a zero of the C++ type that `type` names, and returns its result.
template <class Visitor>
constexpr auto with_sample_type(SampleType type, const Visitor& visit) {
  switch (type) {
    case SampleType::uint8:
      return visit(std::uint8_t{});
    case SampleType::int8:
      return visit(std::int8_t{});
    case SampleType::uint16:
      return visit(std::uint16_t{});
    case SampleType::int16:
      return visit(std::int16_t{});
    case SampleType::float32:
      break;
  }
  return visit(float{});
}

constexpr std::int64_t sample_bytes(SampleType type) {
  return with_sample_type(type, [](auto sample) { return std::int64_t{sizeof(sample)}; });
}

}  // namespace beamsift
