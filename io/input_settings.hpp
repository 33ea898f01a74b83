#pragma once

// The settings of the daemon's three kinds of input: a watched folder, a stream of bytes, and SPEAD packets.
// docs/streams.md and docs/observations.md explain the keys. The default times and limits are judgements and
// not measurements.

#include <filesystem>
#include <variant>

#include "io/net/address.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift {

// A folder whose files are searched as they appear.
struct WatchSettings {
  std::filesystem::path directory;
  double settle_s = 2;  // how long a file must stay unchanged before it is taken to be finished
  double wait_s = 2;    // how long a beam's file waits for those of the other beams
};

// A SIGPROC or DADA stream that arrives by TCP or on standard input.
struct PipeSettings {
  std::optional<Address> listen;  // unset for standard input
  std::vector<Subnet> allow;      // the senders that are accepted; empty accepts all
  Index max_connections = 1024;
  // The silence that ends a stream. If it is unset, Connection::idle_s() chooses.
  std::optional<double> idle_s;
  // How long a beam waits for the others. If it is unset, beams wait for hold_up_s(), and then go on waiting
  // while that makes no sender pause.
  std::optional<double> wait_s;
  // For one stream that holds all beams in turn: the spectra in each beam's turn.
  Index beam_spectra = 0;

  // How long a sender may be held up for the sake of another beam.
  double hold_up_s() const { return wait_s.value_or(2); }
};

// The values of the key `sample`, in the order of SampleType.
inline constexpr std::array kSampleTypeNames{"uint8", "int8", "uint16", "int16", "float32"};

// What the heaps of a SPEAD stream hold, which the packets themselves do not say. A heap is SPEAD's unit of
// data: here the samples of one beam and one sub-band, as [spectrum][channel]. A frame is the heaps of all
// beams and sub-bands that share a timestamp. The defaults are those of MeerKAT's beamformer in L band.
struct SpeadLayout {
  // The ids of the SPEAD items that carry a heap's timestamp, beam number, first channel and samples.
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
  Index first_beam = 0;  // the number that the first searched beam has in the packets
  Index channels = 1024;
  Index first_channel = 0;         // the same for the first searched channel
  Index channel_step = 1;          // how far the channel item advances for each channel that is sent
  double first_channel_mhz = 856;  // the centre of the first searched channel
  double channel_step_mhz = 856.0 / 1024;
  double clock_hz = 1712e6;               // timestamp ticks per second
  Index timestamp_step = Index{1} << 28;  // ticks from one frame to the next
  std::optional<double> epoch_mjd;        // the date of timestamp 0; if unset, see io/spead/dating.hpp
  std::string source;
  std::optional<double> ra_deg;  // where the telescope points; both or neither
  std::optional<double> dec_deg;

  Index sub_bands() const { return channels / heap.channels; }
  // The heaps of one frame.
  Index heaps_per_frame() const { return beams * sub_bands(); }
  // The size of one spectrum of one heap.
  Index row_bytes() const { return heap.channels * sample_bytes(sample_type); }
  Index heap_bytes() const { return heap.spectra * row_bytes(); }
  double heap_s() const { return static_cast<double>(timestamp_step) / clock_hz; }

  // The header of an open-ended observation that starts at `timestamp`. `beam` counts from 0.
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

// A SPEAD stream that arrives by UDP on one or more addresses.
struct SpeadSettings {
  std::vector<Address> listen;
  std::string interface;  // the local address at which multicast groups are joined; empty: by the routes
  std::vector<Subnet> allow;
  // The silence that ends an observation. If it is unset, Sequencer::idle_s() chooses.
  std::optional<double> idle_s;
  double wait_s = 0.25;                  // how long a missing heap is waited for
  std::optional<double> buffer_s;        // the data that may wait for the search; if unset, HeapPool chooses
  Index socket_bytes = 256 * kMebibyte;  // the kernel buffer that is asked for, for each address
  SpeadLayout layout;
};

using InputSettings = std::variant<WatchSettings, PipeSettings, SpeadSettings>;

}  // namespace beamsift
