#pragma once

// The daemon's inputs. docs/streams.md is the reference for their keys.

#include <filesystem>
#include <variant>

#include "io/net/address.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift {

struct WatchSettings {
  std::filesystem::path directory;
  double settle_s = 2;
  double wait_s = 2;  // for another beam
};

// TCP, or standard input.
struct PipeSettings {
  std::optional<Address> listen;
  std::vector<Subnet> allow;
  Index max_connections = 1024;
  std::optional<double> idle_s;  // unset: by the kind of input and the length of a spectrum
  std::optional<double> wait_s;  // for another beam; unset: for as long as that holds up no sender
  Index beam_spectra = 0;        // that each beam has in its turn, if one stream holds them all

  // How long a sender may be held up for the sake of another beam.
  double hold_up_s() const { return wait_s.value_or(2); }
};

// In the order of SampleType.
inline constexpr std::array kSampleTypeNames{"uint8", "int8", "uint16", "int16", "float32"};

// What the heaps of a SPEAD stream hold. The defaults are MeerKAT's beamformer in L band.
struct SpeadLayout {
  struct Items {
    Index timestamp = 0x1600;
    Index beam = 0x5555;
    Index channel = 0x4103;
    Index data = 0x5556;
  };
  Items items;
  HeapShape heap{512, 16};
  SampleType sample_type = SampleType::int8;
  Index beams = 1;
  Index first_beam = 0;
  Index channels = 1024;
  Index first_channel = 0;
  Index channel_step = 1;  // how far the channel item advances for each channel that is sent
  double first_channel_mhz = 856;
  double channel_step_mhz = 856.0 / 1024;
  double clock_hz = 1712e6;
  Index timestamp_step = Index{1} << 28;  // from one heap to the next
  std::optional<double> epoch_mjd;        // of timestamp 0; unset: see io/spead/dating.hpp
  std::string source;
  std::optional<double> ra_deg;  // where the telescope points; both or neither
  std::optional<double> dec_deg;

  Index sub_bands() const { return channels / heap.channels; }
  Index heaps_at_once() const { return beams * sub_bands(); }
  Index row_bytes() const { return heap.channels * sample_bytes(sample_type); }
  Index heap_bytes() const { return heap.spectra * row_bytes(); }
  double heap_s() const { return static_cast<double>(timestamp_step) / clock_hz; }

  Header header(Index beam, Index timestamp) const {
    return {.format = "spead",
            .source = source,
            .ra_deg = ra_deg,
            .dec_deg = dec_deg,
            .start_mjd =
                epoch_mjd.value_or(kUnixEpochMjd) + static_cast<double>(timestamp) / clock_hz / kDaySeconds,
            .spectrum_s = heap_s() / static_cast<double>(heap.spectra),
            .first_channel_mhz = first_channel_mhz,
            .channel_step_mhz = channel_step_mhz,
            .channels = channels,
            .spectra = kOpenEnded,
            .beam_count = beams,
            .beam_number = first_beam + beam,
            .bits = 8 * sample_bytes(sample_type),
            .sample_type = sample_type};
  }
};

struct SpeadSettings {
  std::vector<Address> listen;
  std::string interface;  // the local address at which groups are joined; empty: as the routes say
  std::vector<Subnet> allow;
  std::optional<double> idle_s;    // unset: by the length of a heap
  double wait_s = 0.25;            // for a missing heap
  std::optional<double> buffer_s;  // unset: by the data rate
  Index socket_bytes = 256 * kMebibyte;
  SpeadLayout layout;
};

using InputSettings = std::variant<WatchSettings, PipeSettings, SpeadSettings>;

}  // namespace beamsift
