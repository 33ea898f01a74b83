#include "io/net/tcp_sender.hpp"

#include "io/net/asio.hpp"
// Our Asio header must come before any of Boost's.

#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include "io/formats/packed_source.hpp"
#include "io/formats/sigproc_header.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

using Tcp = asio::ip::tcp;

// One thread sends the beams in turns. A turn must be well within the 4 MiB that a receiver holds of each
// beam at least. Otherwise the sender would block on one beam while the receiver waits for another.
constexpr Index kTurnBytes = kMebibyte;
// A turn also lasts no longer than this, so that a paced stream arrives smoothly. The value is a judgement.
constexpr double kTurnS = 0.05;

// The headers to send. Beams keep their numbers if they all have one and those rise, and are otherwise
// numbered from 1.
std::vector<Header> as_sent(const Replay& replay) {
  std::vector<Header> headers;
  bool numbered = true;
  for (Index beam = 0; beam < replay.beams(); ++beam) {
    Header& header = headers.emplace_back(replay.header(beam));
    numbered = numbered && header.beam_number > (beam > 0 ? headers[beam - 1].beam_number : std::nullopt);
    header.polarisations = 1;
    if (header.sample_type != SampleType::uint8) header.bits = 8 * sample_bytes(header.sample_type);
  }
  for (Index beam = 0; beam < replay.beams() && replay.beams() > 1; ++beam) {
    headers[beam].spectrum_s = headers.front().spectrum_s;
    headers[beam].beam_count = replay.beams();
    if (!numbered) headers[beam].beam_number = beam + 1;
  }
  return headers;
}

// Packs samples of one byte each into `bits` each, in place, with the first in the lowest bits, as SIGPROC
// has it.
void pack_bits(std::vector<std::byte>& samples, Index bits) {
  for (Index i = 0; i < std::ssize(samples); ++i)
    samples[i * bits / 8] |= std::exchange(samples[i], std::byte{}) << (i * bits % 8);
  samples.resize(ceil_div(std::ssize(samples) * bits, 8));
}

void write_beams(Replay& replay, std::vector<Tcp::socket>& sockets) {
  const std::vector<Header> headers = as_sent(replay);
  const Header& first = headers.front();
  const double most = std::min(
      static_cast<double>(kTurnBytes) / static_cast<double>(first.channels * sample_bytes(first.sample_type)),
      kTurnS * replay.speed() / first.spectrum_s);
  // A turn ends on a whole byte.
  const Index turn =
      round_up(std::max<Index>(std::llround(most), 1), first.channels * first.bits % 8 == 0 ? 1 : 8);
  const StreamKeys keys{.length = true,
                        .repacked = std::ranges::any_of(replay.sources(), has_highest_bits_first)};
  for (Index beam = 0; beam < replay.beams(); ++beam)
    asio::write(sockets[beam], asio::buffer(encode_sigproc_header(headers[beam], keys)));
  std::vector<std::byte> samples;
  for (Index spectrum = 0; spectrum < replay.longest(); spectrum += turn) {
    replay.await(static_cast<double>(std::min(spectrum + turn, replay.longest())));
    for (Index beam = 0; beam < replay.beams(); ++beam) {
      const Header& header = headers[beam];
      if (spectrum >= header.spectra) continue;
      replay.read(beam, {spectrum, spectrum + turn}, samples);
      if (header.bits < 8) pack_bits(samples, header.bits);
      asio::write(sockets[beam], asio::buffer(samples));
      if (spectrum + turn >= header.spectra) sockets[beam].shutdown(Tcp::socket::shutdown_send);
    }
  }
}

// Reads until the receiver closes the connection. Throws InputError if the receiver sent an error, and
// otherwise returns any error of the socket.
ErrorCode read_reply(Tcp::socket& socket) {
  constexpr std::string_view kErrorMark = "error: ";
  constexpr std::size_t kMostReplyBytes = 4096;
  std::string reply;
  ErrorCode error;
  asio::read(socket, asio::dynamic_buffer(reply, kMostReplyBytes), error);
  if (reply.starts_with(kErrorMark))
    throw InputError("the receiver says: " +
                     reply.substr(kErrorMark.size(), reply.find('\n') - kErrorMark.size()));
  return error == asio::error::eof ? ErrorCode{} : error;
}

}  // namespace

void send_tcp(Replay& replay, const Address& address) {
  asio::io_context events;
  std::vector<Tcp::socket> sockets;
  try {
    const Tcp::endpoint endpoint = resolve<Tcp>(events, address);
    for (Index beam = 0; beam < replay.beams(); ++beam) sockets.emplace_back(events).connect(endpoint);
    write_beams(replay, sockets);
    for (Tcp::socket& socket : sockets) {
      if (const ErrorCode error = read_reply(socket)) throw boost::system::system_error(error);
    }
  } catch (const boost::system::system_error& failure) {
    for (Tcp::socket& socket : sockets) {
      ErrorCode ignored;
      socket.non_blocking(true, ignored);
      read_reply(socket);
    }
    throw InputError(address.text() + ": " + failure.code().message());
  }
}

}  // namespace beamsift::io
