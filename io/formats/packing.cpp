#include "io/formats/packing.hpp"

#include <boost/endian/conversion.hpp>

namespace beamsift::io {
namespace {

// Several spectra are fetched in one read if that takes at most this many times the bytes that reading each
// alone would. It trades system calls against copying. The value is a judgement.
constexpr Index kMostReadPerWanted = 4;

// `count` samples that lie `stride` samples apart, from sample `first` of `bytes` on.
struct Strided {
  const unsigned char* bytes;
  Index first;
  Index stride;
  Index count;
};

template <class Stored, boost::endian::order Order, class Out>
void decode_words(Strided from, Out* out) {
  for (Index i = 0; i < from.count; ++i) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): these bytes are numbers, whose sign must be kept.
    out[i] = static_cast<Out>(boost::endian::endian_load<Stored, sizeof(Stored), Order>(
        from.bytes + (from.first + i * from.stride) * Index{sizeof(Stored)}));
  }
}

// Decodes samples of 1, 2 or 4 bits. XOR with `mirror` reverses a sample's position in its byte, and `sign`
// extends the sign.
template <class Out>
void decode_bits(const Packing& packing, Strided from, Out* out) {
  const int bits = static_cast<int>(packing.bits);
  const int sign = packing.number == Packing::Number::signed_integer ? 1 << (bits - 1) : 0;
  const int mirror = packing.highest_bits_first ? 8 - bits : 0;
  for (Index i = 0; i < from.count; ++i) {
    const Index bit = (from.first + i * from.stride) * bits;
    const int value = from.bytes[bit >> 3] >> ((bit & 7) ^ mirror) & ((1 << bits) - 1);
    out[i] = static_cast<Out>((value ^ sign) - sign);
  }
}

template <class Out>
void decode(const Packing& packing, Strided from, Out* out) {
  using boost::endian::order;
  const auto words = [&](auto zero) {
    packing.big_endian ? decode_words<decltype(zero), order::big>(from, out)
                       : decode_words<decltype(zero), order::little>(from, out);
  };
  if (packing.bits < 8) return decode_bits(packing, from, out);
  if (packing.bits == 32 && packing.number != Packing::Number::floating) return words(std::int32_t{});
  with_sample_type(packing.type(), words);
}

}  // namespace

SampleType Packing::type() const {
  const bool is_signed = number == Number::signed_integer;
  if (bits == 32) return SampleType::float32;
  if (bits == 16) return is_signed ? SampleType::int16 : SampleType::uint16;
  return is_signed ? SampleType::int8 : SampleType::uint8;
}

bool Packing::read(const ByteReader& bytes, Region region, Index product, SampleType out_type,
                   Rows out) const {
  const Index width = region.channels.size();
  const Index stride = products_last ? products : 1;
  const auto first_of = [&](Index row) {
    return (region.spectra.begin + row) * channels * products + region.channels.begin * stride +
           product * (products_last ? 1 : channels);
  };
  // Samples that need no decoding are read straight into `out`.
  const bool as_stored = bits >= 8 && stride == 1 && !big_endian && out_type == type() &&
                         (bits < 32 || number == Number::floating);
  const bool together = as_stored ? products * channels == width && out.pitch_bytes == width * bits / 8
                                  : kMostReadPerWanted * width * stride >= channels * products;
  const Index batch = together ? region.spectra.size() : 1;
  std::vector<std::byte> stored;
  for (Index row = 0; row < region.spectra.size(); row += batch) {
    const Range place =
        Range{first_of(row), first_of(row + batch - 1) + (width - 1) * stride + 1}.scaled(bits).blocks(8);
    if (!as_stored) stored.resize(place.size());
    if (!bytes(place.begin, as_stored ? std::span(out[row], place.size()) : std::span(stored))) return false;
    for (Index i = row; i < row + batch && !as_stored; ++i) {
      const Strided from{reinterpret_cast<const unsigned char*>(stored.data()),
                         first_of(i) - 8 * place.begin / bits, stride, width};
      with_sample_type(out_type,
                       [&](auto zero) { decode(*this, from, reinterpret_cast<decltype(zero)*>(out[i])); });
    }
  }
  return true;
}

}  // namespace beamsift::io
