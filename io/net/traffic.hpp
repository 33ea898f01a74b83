#pragma once

// Counters of what a network input has received and lost, for the metrics and the observation's record.
// docs/streams.md says what each reason means.

#include <array>
#include <atomic>
#include <string_view>

#include "pipeline/core/range.hpp"

namespace beamsift::io {

// Why a SPEAD packet was dropped.
enum class Drop { overflow, forbidden, malformed, foreign, incomplete, duplicate, late, stray };
// Why a SPEAD heap was not searched in full.
enum class Loss { network, overflow, shed, cut_short };
// Why one beam of a TCP observation lacks spectra that the others have.
enum class Absence { late, ended };
// Why a connection was refused.
enum class Refusal { forbidden, limit, header };

// The reasons as logs and metrics name them, each in the order of its enumeration.
constexpr auto kDropNames = std::to_array<std::string_view>(
    {"overflow", "forbidden", "malformed", "foreign", "incomplete", "duplicate", "late", "stray"});
constexpr auto kLossNames = std::to_array<std::string_view>({"network", "overflow", "shed", "short"});
constexpr auto kAbsenceNames = std::to_array<std::string_view>({"late", "ended"});
constexpr auto kRefusalNames = std::to_array<std::string_view>({"forbidden", "limit", "header"});

// One counter for each value of the enumeration `Reason`.
template <class Reason, std::size_t Size, class Count = Index>
struct Counts {
  std::array<Count, Size> values{};

  Count& operator[](Reason reason) { return values[static_cast<std::size_t>(reason)]; }
  Index operator[](Reason reason) const { return values[static_cast<std::size_t>(reason)]; }
  Counts operator-(Counts other) const {
    for (std::size_t i = 0; i < Size; ++i) other.values[i] = values[i] - other.values[i];
    return other;
  }
};

// The counters of a SPEAD input.
struct PacketTraffic {
  Index bytes = 0;
  Index packets = 0;         // that the socket delivered
  Index heaps_expected = 0;  // that the closed frames would have had without loss
  Counts<Drop, kDropNames.size()> packets_dropped;
  Counts<Loss, kLossNames.size()> heaps_lost;

  PacketTraffic operator-(const PacketTraffic& before) const {
    return {bytes - before.bytes, packets - before.packets, heaps_expected - before.heaps_expected,
            packets_dropped - before.packets_dropped, heaps_lost - before.heaps_lost};
  }
};

// Spectra that single beams lacked. The searching threads count them, so the counters are atomic.
using SpectraLost = Counts<Absence, kAbsenceNames.size(), std::atomic<Index>>;

// The counters of a TCP input, or of standard input.
struct ConnectionTraffic {
  Index bytes = 0;
  Index connections = 0;  // that are open
  Counts<Refusal, kRefusalNames.size()> refused;
  SpectraLost spectra_lost;
};

}  // namespace beamsift::io
