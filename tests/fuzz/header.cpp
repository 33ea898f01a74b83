// Fuzzes the SIGPROC and DADA readers. The input is a stream: a header, and then samples. No read may go past
// its end.

#include <spdlog/spdlog.h>

#include <cstring>

#include "io/formats/packed_samples.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/thread_pool.hpp"
#include "tests/fuzz/fuzzer.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace beamsift;
  spdlog::set_level(spdlog::level::off);
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const std::optional<io::PackedHeader> parsed = io::parse_stream_header(bytes);
  if (!parsed) return 0;
  test::expect(parsed->bytes <= std::ssize(bytes) && parsed->spectrum_bits() > 0);

  const std::string_view body = bytes.substr(parsed->bytes);
  const Index spectra = 8 * std::ssize(body) / parsed->spectrum_bits();
  if (spectra == 0) return 0;
  const io::ByteReader reader = [&](Index offset, std::span<std::byte> out) {
    test::expect(offset >= 0 && offset + std::ssize(out) <= std::ssize(body));
    std::memcpy(out.data(), body.data() + offset, out.size());
    return true;
  };
  const io::PackedSamples samples(
      "fuzz", *parsed, io::find_varied_spectra(parsed->stated.packing, {0, spectra}, reader), {}, reader);
  const Header& header = parsed->header;
  const Index row_bytes = header.channels * sample_bytes(samples.type());
  std::vector<std::byte> rows(spectra * row_bytes);
  ThreadPool pool(1);
  test::expect(
      samples.read(reader, {{0, spectra}, {0, header.channels}}, {rows.data(), row_bytes}, pool).empty());
  return 0;
} catch (const beamsift::InputError&) {
  return 0;
}
