#include "io/formats/packed_samples.hpp"

#include <spdlog/spdlog.h>

#include <atomic>
#include <mutex>

#include "io/formats/intensity.hpp"
#include "pipeline/graph/thread_pool.hpp"

namespace beamsift::io {
namespace {

// Samples per task, and per look at the data.
constexpr Index kTaskSamples = Index{1} << 19;
constexpr Index kProbeSamples = 65536;

// Away from the band's edges.
Range probed_channels(const Header& header) {
  const Index width = std::min(header.channels, kProbeSamples);
  return Range{0, width}.shifted((header.channels - width) / 2);
}

}  // namespace

Range PackedSamples::find_varied(const PackedHeader& parsed, Range spectra, const ByteReader& bytes) {
  const Range channels = probed_channels(parsed.header);
  const Index rows = std::min({spectra.size(), kProbeSamples / channels.size(), Index{64}});
  const Index sample = std::max<Index>(parsed.header.bits / 8, 1);
  std::vector<std::byte> stored;
  const auto varies = [&](Index spectrum) {
    const Range place =
        channels.scaled(parsed.header.bits).shifted(spectrum * parsed.spectrum_bits()).blocks(8);
    stored.resize(place.size());
    return bytes(place.begin, stored) && !std::equal(stored.begin() + sample, stored.end(), stored.begin());
  };
  for (const Index eighth : {4, 5, 3, 6, 2, 7, 1, 8, 0}) {
    const Index first = spectra.begin + (spectra.size() - rows) * eighth / 8;
    if (rows > 0 && (varies(first) || varies(first + rows - 1))) return {first, first + rows};
  }
  return {};
}

PackedSamples::PackedSamples(const std::string& name, const PackedHeader& parsed, Range probed,
                             const SampleSettings& settings, const ByteReader& bytes)
    : header_(parsed.header),
      probed_(probed),
      stored_(header_.bits == 32   ? SampleType::float32
              : header_.bits == 16 ? SampleType::uint16
                                   : SampleType::uint8) {
  if (header_.bits == 8 || header_.bits == 16) choose_sign(bytes, name, parsed, settings);
  products_ = products_to_sum(name, header_.polarisations, settings,
                              probe(bytes, header_.polarisations > 1 ? 1 : 0, stored_));
  type_ = products_ == 1 ? stored_ : SampleType::float32;
}

std::vector<Gap> PackedSamples::read(const ByteReader& bytes, Region region, Rows out,
                                     ThreadPool& pool) const {
  if (read_whole_spectra(bytes, region, out, pool)) return {};
  std::mutex mutex;
  std::vector<Gap> gaps;
  const Index parts = ceil_div(region.channels.size(), kTaskSamples);
  const Index part_size = ceil_div(region.channels.size(), parts);
  pool.for_each(region.spectra.size() * parts, kTaskSamples / part_size, [&](Index task) {
    const Index spectrum = region.spectra.begin + task / parts;
    const Index first = task % parts * part_size;
    const Range channels =
        Range{first, first + part_size}.shifted(region.channels.begin).within(region.channels);
    if (read_intensity(bytes, spectrum, channels, out[task / parts] + first * sample_bytes(type_))) return;
    const std::lock_guard lock(mutex);
    gaps.push_back({{{spectrum, spectrum + 1}, channels}, "the file could not be read here"});
  });
  return gaps;
}

// Short spectra are read many at a time, where they lie as they are wanted. If this returns
// false, the caller finds out which of them can be read.
bool PackedSamples::read_whole_spectra(const ByteReader& bytes, Region region, Rows out,
                                       ThreadPool& pool) const {
  if (header_.polarisations > 1 || type_ != stored_ || region.channels.size() < header_.channels ||
      header_.channels > kTaskSamples || out.pitch_bytes != header_.channels * sample_bytes(type_))
    return false;
  std::atomic<bool> whole = true;
  pool.for_ranges(region.spectra.size(), kTaskSamples / header_.channels, [&](Range rows) {
    if (!read_product(bytes, region.spectra.begin + rows.begin, 0, {0, rows.size() * header_.channels},
                      out[rows.begin]))
      whole = false;
  });
  return whole;
}

// Writes one product's samples as stored, with those of under 8 bits widened.
bool PackedSamples::read_product(const ByteReader& bytes, Index spectrum, Index product, Range channels,
                                 std::byte* out) const {
  const Range bits =
      channels.shifted((spectrum * header_.polarisations + product) * header_.channels).scaled(header_.bits);
  const Range stored = bits.blocks(8);
  if (header_.bits >= 8) return bytes(stored.begin, std::span(out, stored.size()));
  std::vector<std::byte> packed(stored.size());
  if (!bytes(stored.begin, packed)) return false;
  const auto mask = static_cast<std::byte>((1 << header_.bits) - 1);
  for (Index i = 0, bit = bits.begin % 8; i < channels.size(); ++i, bit += header_.bits) {
    out[i] = packed[bit / 8] >> (bit % 8) & mask;
  }
  return true;
}

bool PackedSamples::add_product(const ByteReader& bytes, Index spectrum, Index product, Range channels,
                                SampleType type, float* sums) const {
  return with_sample_type(type, [&](auto zero) {
    std::vector<decltype(zero)> samples(channels.size());
    const bool read =
        read_product(bytes, spectrum, product, channels, reinterpret_cast<std::byte*>(samples.data()));
    for (std::size_t i = 0; i < samples.size(); ++i) sums[i] += static_cast<float>(samples[i]);
    return read;
  });
}

bool PackedSamples::read_intensity(const ByteReader& bytes, Index spectrum, Range channels,
                                   std::byte* out) const {
  if (products_ == 1 && type_ == stored_) return read_product(bytes, spectrum, 0, channels, out);
  auto* sums = reinterpret_cast<float*>(out);
  std::fill_n(sums, channels.size(), 0.0F);
  return add_product(bytes, spectrum, 0, channels, stored_, sums) &&
         (products_ == 1 || add_product(bytes, spectrum, 1, channels, stored_, sums));
}

std::vector<float> PackedSamples::probe(const ByteReader& bytes, Index product, SampleType type) const {
  const Range channels = probed_channels(header_);
  std::vector<float> samples(probed_.size() * channels.size());
  for (Index row = 0; row < probed_.size(); ++row)
    add_product(bytes, probed_.begin + row, product, channels, type, &samples[row * channels.size()]);
  return samples;
}

// Writers disagree on what the `signed` key means, so the samples decide: read with the wrong sign,
// they jump by the type's whole range wherever they cross its middle. If they never do, either
// reading gives the same S/N.
void PackedSamples::choose_sign(const ByteReader& bytes, const std::string& name, const PackedHeader& parsed,
                                const SampleSettings& settings) {
  const auto roughness = [&](SampleType type) {
    const std::vector<float> samples = probe(bytes, 0, type);
    double sum = 0;
    for (std::size_t i = 1; i < samples.size(); ++i) sum += std::pow(samples[i] - samples[i - 1], 2);
    return sum;
  };
  const SampleType signed_type = header_.bits == 8 ? SampleType::int8 : SampleType::int16;
  const double as_unsigned = roughness(stored_);
  const double as_signed = roughness(signed_type);
  const bool says_signed = parsed.signed_flag.value_or(0) < 0;
  const bool looks_signed = says_signed ? as_signed <= 2 * as_unsigned : 2 * as_signed < as_unsigned;
  const bool is_signed = settings.is_signed.value_or(looks_signed);
  if (is_signed != looks_signed && as_signed != as_unsigned) {
    spdlog::warn("{}: its samples look {}, against samples.signed", name,
                 looks_signed ? "signed" : "unsigned");
  } else if (is_signed != says_signed && !settings.is_signed) {
    spdlog::info("{}: its samples look {}, and are read so", name, is_signed ? "signed" : "unsigned");
  }
  if (is_signed) stored_ = signed_type;
}

}  // namespace beamsift::io
