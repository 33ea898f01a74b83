#include "io/formats/judging.hpp"

#include <spdlog/spdlog.h>

namespace beamsift::io {
namespace {

// The size of a probe that shows where the noise lies, and the larger size that can show a bandpass even in
// 1-bit samples. Both are judgements. kLevelSamples also enters the ids of streams, through
// find_varied_spectra().
constexpr Index kLevelSamples = 65536;
constexpr Index kBandpassSamples = Index{1} << 20;
// An order is decided by a bandpass that is smoother by this many standard deviations. A normal variable
// exceeds 4.5 by chance 3 times in a million.
constexpr double kDecisiveSigmas = 4.5;
// Weaker evidence against a stated order only gets a warning. This is 2.7, which a normal variable exceeds
// once in 300 times. The value is a judgement.
constexpr double kSuspectSigmas = 0.6 * kDecisiveSigmas;
// find_varied_spectra() tries the first and the last of up to this many spectra at each place. The value is a
// judgement.
constexpr Index kMostTriedSpectra = 64;

// Reads probes from the middle of the band and the start of some spectra, under any trial packing.
class Prober {
 public:
  Prober(Range spectra, const ByteReader& bytes) : spectra_(spectra), bytes_(bytes) {}

  Probe operator()(const Packing& packing, Index product, Index samples = kLevelSamples) const {
    const Range channels = middle_part(packing.channels, samples / kProbeSpectra);
    const Range spectra = spectra_.within({0, spectra_.begin + samples / channels.size()});
    Probe probe{channels.size(), std::vector<float>(spectra.size() * channels.size())};
    const Rows rows{reinterpret_cast<std::byte*>(probe.samples.data()),
                    channels.size() * Index{sizeof(float)}};
    if (!packing.read(bytes_, {spectra, channels}, product, SampleType::float32, rows)) probe.samples.clear();
    return probe;
  }

  Probe as_unsigned(Packing packing, Index product) const {
    packing.number = Packing::Number::unsigned_integer;
    return (*this)(packing, product);
  }

  // By how many standard deviations the bandpass is smoother if the flag `order` of the packing is inverted.
  double gain_from_reversing(Packing packing, bool Packing::*order) const {
    std::array<std::vector<Probe>, 2> readings;
    for (std::vector<Probe>& reading : readings) {
      for (Index product = 0; product < packing.products; ++product)
        reading.push_back((*this)(packing, product, kBandpassSamples / packing.products));
      packing.*order = !(packing.*order);
    }
    return smoother_by(readings[1], readings[0]);
  }

 private:
  Range spectra_;
  const ByteReader& bytes_;
};

// A question of order: that of the samples within a byte, or that of products and channels.
struct OrderChoice {
  bool Packing::*member;
  bool fixed;                        // by the header or the format
  std::optional<bool> chosen;        // by the user
  const char* key;                   // of the user's setting
  const char* doubt;                 // the warning for an order that nothing decides
  std::array<const char*, 2> names;  // the setting's values for false and for true
};

void judge_order(const std::string& name, const OrderChoice& order, const Prober& probe, Packing& packing) {
  bool& value = packing.*order.member;
  value = order.chosen.value_or(value);
  const double gain = probe.gain_from_reversing(packing, order.member);
  if (gain > kDecisiveSigmas && order.chosen) {
    spdlog::warn("{}: its bandpass is smoother as {}, against {}", name, order.names[value ? 0 : 1],
                 order.key);
  } else if (gain > kDecisiveSigmas) {
    value = !value;
    spdlog::info("{}: its bandpass is smooth only as {}, so it is read so; {} overrules that", name,
                 order.names[value ? 1 : 0], order.key);
  } else if (!order.chosen && (order.fixed ? gain > kSuspectSigmas : gain > -kDecisiveSigmas)) {
    spdlog::warn("{}: {}; it is read as {}, and {} sets that", name,
                 order.fixed ? "its bandpass is a little smoother the other way round" : order.doubt,
                 order.names[value ? 1 : 0], order.key);
  }
}

// Decides the byte order of 16- and 32-bit samples, and whether 32 bits are floats or integers.
void judge_words(const std::string& name, const Prober& probe, Packing& packing) {
  Packing swapped = packing;
  swapped.big_endian = !packing.big_endian;
  const bool floats = packing.number == Packing::Number::floating;
  if (floats && look_like_floats(probe(packing, 0))) return;
  if (floats ? look_like_floats(probe(swapped, 0))
             : packing.bits == 16 && looks_swapped(probe.as_unsigned(packing, 0))) {
    packing = swapped;
    spdlog::info("{}: its samples look {}-endian, and are read so", name,
                 packing.big_endian ? "big" : "little");
  } else if (floats) {
    Packing integers = packing;
    integers.number = Packing::Number::signed_integer;
    // The samples are integers if most are below 2^28, the range that look_like_floats() rejects.
    const auto small = [](float sample) { return std::abs(sample) < 0x1p28F; };
    const std::vector<float> samples = probe(integers, 0).samples;
    if (2 * std::ranges::count_if(samples, small) < std::ssize(samples)) return;
    packing = integers;
    spdlog::info("{}: its 32-bit samples look like integers, and are read so", name);
  }
}

// A setting as the value of a flag in Packing; empty if it is automatic.
template <class Order>
std::optional<bool> chosen_as(Order order, Order meaning_true) {
  return order == Order::automatic ? std::nullopt : std::optional(order == meaning_true);
}

}  // namespace

// A stream's id is a checksum from where the result begins, so any change here changes ids.
Range find_varied_spectra(const Packing& packing, Range spectra, const ByteReader& bytes) {
  const Range channels = middle_part(packing.channels, kLevelSamples);
  const Index rows = std::min({spectra.size(), kLevelSamples / channels.size(), kMostTriedSpectra});
  const Index sample = std::max<Index>(packing.bits / 8, 1);
  std::vector<std::byte> stored;
  const auto varies = [&](Index spectrum) {
    const Range place = channels.scaled(packing.bits).shifted(spectrum * packing.spectrum_bits()).blocks(8);
    stored.resize(place.size());
    return bytes(place.begin, stored) && !std::equal(stored.begin() + sample, stored.end(), stored.begin());
  };
  for (const Index eighth : {4, 5, 3, 6, 2, 7, 1, 8, 0}) {
    const Index first = spectra.begin + (spectra.size() - rows) * eighth / 8;
    if (rows > 0 && (varies(first) || varies(first + rows - 1))) return {first, spectra.end};
  }
  return {};
}

bool judge_sign(const std::string& name, bool stated, const SampleSettings& settings,
                const Probe& as_unsigned, Index bits) {
  const std::optional<bool> looks = looks_signed(as_unsigned, bits);
  const bool is_signed = settings.is_signed.value_or(looks.value_or(stated));
  if (looks == !is_signed) {
    spdlog::warn("{}: its samples look {}, against samples.signed", name, is_signed ? "unsigned" : "signed");
  } else if (is_signed != stated && !settings.is_signed) {
    spdlog::info("{}: its samples look {}, and are read so", name, is_signed ? "signed" : "unsigned");
  }
  return is_signed;
}

Index judge_products(const std::string& name, Index products, std::optional<Index> stated,
                     const SampleSettings& settings, const std::function<Probe(Index product)>& probe) {
  using Intensity = SampleSettings::Intensity;
  if (products == 1 || settings.intensity == Intensity::first) return 1;
  if (settings.intensity == Intensity::sum) return 2;
  if (stated || products == 2) return stated.value_or(2);
  const std::array probes{probe(0), probe(1), probe(2), probe(3)};
  const auto [stokes, looks] = looks_like_stokes(probes);
  spdlog::log(looks ? spdlog::level::info : spdlog::level::warn,
              "{}: its four products {} {}; samples.intensity overrules that", name,
              looks ? "look like" : "are not named, and their levels do not tell; they are taken to be",
              stokes ? "IQUV, so the first is searched" : "AABBCRCI, so the first two are added");
  return stokes ? 1 : 2;
}

Reading judge_reading(const std::string& name, const StatedPacking& stated, const SampleSettings& settings,
                      Range probed, const ByteReader& bytes) {
  using Number = Packing::Number;
  const Prober probe(probed, bytes);
  Packing packing = stated.packing;
  if (packing.bits >= 16) judge_words(name, probe, packing);
  if (packing.bits < 8 && !stated.repacked) {
    judge_order(
        name,
        {&Packing::highest_bits_first,
         stated.bit_order_fixed,
         chosen_as(settings.bit_order, SampleSettings::BitOrder::highest_first),
         "samples.bit_order",
         "writers differ on which end of a byte holds its first channel, and its bandpass does not tell",
         {"lowest_first", "highest_first"}},
        probe, packing);
  }
  // The order of products comes before the sign, since cross terms may be signed where powers are not.
  if (packing.products > 1) {
    judge_order(name,
                {&Packing::products_last,
                 stated.product_order_fixed,
                 chosen_as(settings.product_order, SampleSettings::ProductOrder::tfp),
                 "samples.product_order",
                 "its header has no ORDER, and its bandpass does not tell",
                 {"TPF", "TFP"}},
                probe, packing);
  }
  const bool may_be_signed = packing.bits == 8 || packing.bits == 16;
  if (may_be_signed) {
    packing.number = judge_sign(name, packing.number == Number::signed_integer, settings,
                                probe.as_unsigned(packing, 0), packing.bits)
                         ? Number::signed_integer
                         : Number::unsigned_integer;
  }
  const auto with_own_sign = [&](Index product) {
    Packing own = packing;
    if (may_be_signed && looks_signed(probe.as_unsigned(packing, product), packing.bits) == true)
      own.number = Number::signed_integer;
    return probe(own, product);
  };
  return {packing, judge_products(name, packing.products, stated.summed, settings, with_own_sign)};
}

}  // namespace beamsift::io
