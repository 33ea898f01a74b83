#include "io/spead/sender.hpp"

#include "io/net/asio.hpp"
// Our Asio header must come before any of Boost's.

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <boost/asio/ip/multicast.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/endian/conversion.hpp>

#include "io/spead/packet.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/short_rows.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {
namespace {

// The payload of MeerKAT's packets, which fits a jumbo Ethernet frame.
constexpr Index kPayloadBytes = 8192;
// The datagrams that one system call sends. More save calls, and make longer bursts. The value is a
// judgement.
constexpr Index kSendBatch = 16;
// Spectra that are longer than this are sent one to a heap, since MeerKAT's 512 would take over 5 s to fill
// one. The value is a judgement.
constexpr double kSlowSpectrumS = 0.01;
// The share by which a file's tsamp may differ from the layout's, as a rounded one does. The value is a
// judgement.
constexpr double kSpectrumLengthTolerance = 1e-4;
// The lowest channels may differ by half a channel, and a little rounding.
constexpr double kBandToleranceChannels = 0.51;

void require_fit(const Replay& replay, const SpeadLayout& layout) {
  const Header& header = replay.header();
  const Header wanted = layout.header(0, 0);
  const auto require = [](const char* what, double value, double expected, double tolerance) {
    if (std::abs(value - expected) > tolerance)
      throw InputError(fmt::format("its {} is {}, but {} in the SPEAD layout", what, value, expected));
  };
  const auto lowest_mhz = [](const Header& band) { return band.frequency_mhz(band.reordered(0.0)); };
  require("count of beams", replay.beams(), std::min(replay.beams(), layout.beams), 0);
  require("count of channels", header.channels, wanted.channels, 0);
  require("size of a sample in bytes", sample_bytes(header.sample_type), sample_bytes(wanted.sample_type), 0);
  require("channel width in Hz", header.channel_hz(), wanted.channel_hz(),
          0.5 * wanted.channel_hz() / wanted.channels);
  require("lowest channel in MHz", lowest_mhz(header), lowest_mhz(wanted),
          kBandToleranceChannels * std::abs(wanted.channel_step_mhz));
  require("tsamp", header.spectrum_s, wanted.spectrum_s, kSpectrumLengthTolerance * wanted.spectrum_s);
}

// Reverses the order of the samples from `begin` to `end`.
template <class Sample>
void reverse_samples(Sample* begin, Sample* end) {
  // The compiler does not vectorise a reversal of bytes, so they are taken eight at a time from each end.
  for (; sizeof(Sample) == 1 && end - begin >= 16; begin += 8, end -= 8) {
    auto* low = reinterpret_cast<unsigned char*>(begin);
    auto* high = reinterpret_cast<unsigned char*>(end - 8);
    const std::uint64_t first = boost::endian::load_little_u64(low);
    boost::endian::store_big_u64(low, boost::endian::load_little_u64(high));
    boost::endian::store_big_u64(high, first);
  }
  std::reverse(begin, end);
}

// Gives whole spectra the layout's order of channels and its signedness.
void convert_to_layout(std::span<std::byte> spectra, const Header& header, const SpeadLayout& layout) {
  with_sample_type(header.sample_type, [&](auto zero) {
    using Sample = decltype(zero);
    const std::span samples(reinterpret_cast<Sample*>(spectra.data()), spectra.size() / sizeof(Sample));
    if (header.descending() != (layout.channel_step_mhz < 0)) {
      for (Index first = 0; first < std::ssize(samples); first += header.channels)
        reverse_samples(&samples[first], &samples[first] + header.channels);
    }
    if constexpr (std::is_integral_v<Sample>) {
      if (header.sample_type == layout.sample_type) return;
      for (Sample& sample : samples) sample ^= static_cast<Sample>(1U << (8 * sizeof(Sample) - 1));
    }
  });
}

// Turns `samples`, which are [spectrum][channel] and are overwritten, into [sub-band][spectrum][channel].
void make_heaps(std::span<std::byte> samples, const Header& header, const SpeadLayout& layout,
                std::byte* heaps) {
  const Index row_bytes = layout.row_bytes();
  const Index sub_bands = layout.sub_bands();
  const Index spectrum_bytes = sub_bands * row_bytes;
  const Index spectra = std::ssize(samples) / spectrum_bytes;
  for (Index first = 0; first < spectra; first += kSpectraPerTurn) {
    const Index count = std::min(kSpectraPerTurn, spectra - first);
    const std::span<std::byte> turn = samples.subspan(first * spectrum_bytes, count * spectrum_bytes);
    convert_to_layout(turn, header, layout);
    for (Index sub_band = 0; sub_band < sub_bands; ++sub_band) {
      copy_short_rows({&turn[sub_band * row_bytes], spectrum_bytes},
                      {heaps + (sub_band * spectra + first) * row_bytes, row_bytes}, count, row_bytes);
    }
  }
}

// Collects datagrams, and sends them in batches. A packet may have up to 8 items.
class Outbox {
 public:
  explicit Outbox(int descriptor) : descriptor_(descriptor) {}

  void add(std::span<const SpeadItem> items, std::span<const std::byte> payload) {
    if (count_ == kSendBatch) flush();
    encode_spead_header(items, headers_[count_].data());
    parts_[count_] = {
        iovec{headers_[count_].data(), static_cast<std::size_t>(spead_header_bytes(std::ssize(items)))},
        iovec{const_cast<std::byte*>(payload.data()), payload.size()}};
    messages_[count_].msg_hdr = {.msg_iov = parts_[count_].data(), .msg_iovlen = 2};
    ++count_;
  }

  // Sends what has been added. The payloads are not copied, so they must stay valid until this returns.
  void flush() {
    for (Index sent = 0; sent < count_;) {
      const int more = sendmmsg(descriptor_, &messages_[sent], count_ - sent, 0);
      if (more < 0) throw boost::system::system_error(errno, boost::system::system_category());
      sent += more;
    }
    count_ = 0;
  }

 private:
  int descriptor_;
  Index count_ = 0;
  std::array<std::array<std::byte, spead_header_bytes(8)>, kSendBatch> headers_{};
  std::array<std::array<iovec, 2>, kSendBatch> parts_{};
  std::array<mmsghdr, kSendBatch> messages_{};
};

struct HeapSender {
  Replay& replay;
  const SpeadLayout& layout;
  int descriptor;
  Index first_timestamp;

  // Sends one beam's heaps of one frame. Several threads may call this at once.
  void send(Index frame, Index beam) const {
    thread_local std::vector<std::byte> samples;
    thread_local std::vector<std::byte> heaps;
    replay.read(beam, Range{frame, frame + 1}.scaled(layout.heap.spectra), samples);
    heaps.resize(samples.size());
    make_heaps(samples, replay.header(), layout, heaps.data());
    const Index sub_bands = layout.sub_bands();
    const Index size = std::ssize(samples) / sub_bands;
    Outbox outbox(descriptor);
    for (Index sub_band = 0; sub_band < sub_bands && size > 0; ++sub_band) {
      const std::span<std::byte> heap = std::span(heaps).subspan(sub_band * size, size);
      // A frame's heaps leave during the next frame's time, as a beamformer's do.
      const Index number = (frame * replay.beams() + beam) * sub_bands + sub_band;
      if (sub_band % kSendBatch == 0) {
        outbox.flush();
        replay.await(static_cast<double>(layout.heap.spectra) *
                     (1 + static_cast<double>(number) / static_cast<double>(replay.beams() * sub_bands)));
      }
      for (Index offset = 0; offset < size; offset += kPayloadBytes) {
        const Index length = std::min(kPayloadBytes, size - offset);
        const std::array items{
            SpeadItem{kHeapCounterId, number + 1},
            SpeadItem{kHeapSizeId, size},
            SpeadItem{kPayloadOffsetId, offset},
            SpeadItem{kPayloadLengthId, length},
            SpeadItem{layout.items.timestamp, first_timestamp + frame * layout.timestamp_step},
            SpeadItem{layout.items.beam, layout.first_beam + beam},
            SpeadItem{layout.items.channel,
                      layout.first_channel + sub_band * layout.heap.channels * layout.channel_step},
            SpeadItem{layout.items.data, 0, false}};
        // Only a heap's first packet carries the layout's four items.
        outbox.add(std::span(items).first(offset == 0 ? 8 : 4), heap.subspan(offset, length));
      }
    }
    outbox.flush();
  }
};

// The timestamp of the data's own start, or 0 with a warning if 48 bits cannot hold the timestamps from
// there.
Index first_timestamp(const Header& header, const SpeadLayout& layout, Index frames) {
  const double room = static_cast<double>(kMaxItemValue) -
                      static_cast<double>(frames) * static_cast<double>(layout.timestamp_step);
  if (room < 0) throw InputError("it is too long for timestamps of 48 bits");
  const double ticks =
      (header.start_mjd - layout.epoch_mjd.value_or(kUnixEpochMjd)) * kDaySeconds * layout.clock_hz;
  if (ticks >= 0 && ticks < room) return std::llround(ticks);
  spdlog::warn("timestamps cannot reach MJD {} from the layout's epoch_mjd, so the data will be dated {}",
               header.start_mjd,
               layout.epoch_mjd ? fmt::to_string(*layout.epoch_mjd) : "by the receiver's clock");
  return 0;
}

}  // namespace

SpeadLayout layout_for(const Header& header, Index beams) {
  SpeadLayout layout{.beams = beams,
                     .channels = header.channels,
                     .first_channel_mhz = header.first_channel_mhz,
                     .channel_step_mhz = header.channel_step_mhz,
                     .epoch_mjd = header.start_mjd};
  if (header.ra_deg && header.dec_deg) {
    layout.ra_deg = header.ra_deg;
    layout.dec_deg = header.dec_deg;
  }
  const Index bytes = sample_bytes(header.sample_type);
  layout.sample_type = bytes == 1 ? SampleType::int8 : header.sample_type;
  if (header.spectrum_s > kSlowSpectrumS) layout.heap = {1, kPayloadBytes / bytes};
  while (header.channels % layout.heap.channels != 0) --layout.heap.channels;
  layout.clock_hz = static_cast<double>(layout.timestamp_step) /
                    (static_cast<double>(layout.heap.spectra) * header.spectrum_s);
  return layout;
}

void send_spead(Replay& replay, const SpeadLayout& layout, const Address& address,
                const std::string& interface) try {
  require_fit(replay, layout);
  asio::io_context events;
  const auto endpoint = resolve<asio::ip::udp>(events, address);
  asio::ip::udp::socket socket(events, endpoint.protocol());
  if (!interface.empty() && endpoint.address().is_v4())
    socket.set_option(asio::ip::multicast::outbound_interface(asio::ip::make_address_v4(interface)));
  socket.connect(endpoint);

  const Index frames = ceil_div(replay.longest(), layout.heap.spectra);
  const HeapSender sender{replay, layout, socket.native_handle(),
                          first_timestamp(replay.header(), layout, frames)};
  for (Index frame = 0; frame < frames; ++frame)
    replay.pool().for_each(replay.beams(), 1, [&](Index beam) { sender.send(frame, beam); });
  const std::array stop{SpeadItem{kHeapCounterId, frames * replay.beams() * layout.sub_bands() + 1},
                        SpeadItem{kHeapSizeId, 0}, SpeadItem{kPayloadOffsetId, 0},
                        SpeadItem{kPayloadLengthId, 0}, SpeadItem{kStreamControlId, kStopCommand}};
  Outbox outbox(sender.descriptor);
  outbox.add(stop, {});
  outbox.flush();
} catch (const boost::system::system_error& failure) {
  throw InputError(address.text() + ": " + failure.code().message());
}

}  // namespace beamsift::io
