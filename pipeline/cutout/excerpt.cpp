#include "pipeline/cutout/excerpt.hpp"

#include "pipeline/core/thread_pool.hpp"

namespace beamsift {
namespace {

// A cut up to the first size keeps every spectrum. None has more samples than the second, which is 128 MiB of
// floats. Both are judgements, which trade detail against disk space and memory.
constexpr Index kWholeCutBytes = 4 * kMebibyte;
constexpr Index kMostCutSamples = Index{1} << 25;

template <class Sample>
void add_row(const Sample* samples, Index count, float* sums) {
  for (Index i = 0; i < count; ++i) sums[i] += static_cast<float>(samples[i]);
}

}  // namespace

SampleType stored_type(SampleType source, Index bin) {
  const Index bytes = sample_bytes(source);
  if (bytes == 1 && bin == 1) return SampleType::uint8;
  return bytes < 4 && bin << (8 * bytes) <= 1 << 16 ? SampleType::uint16 : SampleType::float32;
}

Index floor_to_index(double value) {
  constexpr auto kFarthest = static_cast<double>(kOpenEnded);
  return std::isnan(value) ? 0 : static_cast<Index>(std::floor(std::clamp(value, -kFarthest, kFarthest)));
}

Cut binned(Region region, double harmless_bin, const Header& header) {
  region.spectra = region.spectra.within({0, header.spectra});
  const auto samples = [&](Index bin) {
    return static_cast<double>(ceil_div(region.spectra.size(), bin)) *
           static_cast<double>(region.channels.size());
  };
  const auto bytes = [&](Index bin) {
    return samples(bin) * static_cast<double>(sample_bytes(stored_type(header.sample_type, bin)));
  };
  Index bin = 1;
  while (bin < region.spectra.size() &&
         (samples(bin) > kMostCutSamples ||
          (bytes(bin) > kWholeCutBytes && static_cast<double>(2 * bin) <= harmless_bin)))
    bin *= 2;
  return {region, bytes(bin) < bytes(1) || samples(1) > kMostCutSamples ? bin : 1};
}

Cut cut_between(double from_mhz, double to_mhz, double first_s, double duration_s, const Header& header) {
  const auto [low, high] = std::minmax({header.channel_at(from_mhz), header.channel_at(to_mhz)});
  const auto spectrum = [&](double time_s) { return floor_to_index(time_s / header.spectrum_s + 0.5); };
  return binned({{spectrum(first_s), spectrum(first_s + duration_s)},
                 Range{floor_to_index(low), floor_to_index(high) + 1}.within({0, header.channels})},
                1, header);
}

Excerpt::Excerpt(Source& source, const Cut& cut) : header(source.header()), bin(cut.bin) {
  const Range channels = cut.region.channels;
  const Index first = cut.region.spectra.begin;
  const Index width = header.channels = channels.size();
  const Index row_bytes = width * sample_bytes(header.sample_type);
  Range rows{0, width > 0 ? cut.region.spectra.size() / bin : 0};
  samples.resize(rows.end * width);

  // The search's threads are not borrowed.
  ThreadPool pool(1);
  const Index batch = ceil_div(kMebibyte, std::max<Index>(row_bytes, 1));
  std::vector<std::byte> raw(std::min(batch, rows.end * bin) * row_bytes);
  for (Index done = 0; done < rows.end * bin; done += batch) {
    const Range part = Range{done, done + batch}.within(rows.scaled(bin));
    const std::vector<Gap> gaps = source.read({part.shifted(first), channels}, {raw.data(), row_bytes}, pool);
    with_sample_type(header.sample_type, [&](auto zero) {
      for (Index i = 0; i < part.size(); ++i)
        add_row(reinterpret_cast<const decltype(zero)*>(&raw[i * row_bytes]), width, row((done + i) / bin));
    });
    for (const Gap& gap : gaps) {
      const Range lost = gap.region.spectra.shifted(-first).within(part);
      const Range columns = gap.region.channels.within(channels).shifted(-channels.begin);
      for (Index i = lost.begin; i < lost.end && !columns.empty(); ++i)
        std::fill_n(row(i / bin) + columns.begin, columns.size(), NAN);
    }
  }
  if (header.sample_type == SampleType::float32)
    std::ranges::replace_if(
        samples, [](float sample) { return std::isinf(sample); }, NAN);

  const auto blank = [&](Index i) {
    return std::all_of(row(i), row(i) + width, [](float sample) { return std::isnan(sample); });
  };
  while (!rows.empty() && blank(rows.end - 1)) --rows.end;
  while (!rows.empty() && blank(rows.begin)) ++rows.begin;
  samples.resize(rows.end * width);
  samples.erase(samples.begin(), samples.begin() + rows.begin * width);
  header.start_mjd += static_cast<double>(first + rows.begin * bin) * header.spectrum_s / kDaySeconds;
  header.spectrum_s *= static_cast<double>(bin);
  header.spectra = rows.size();
  header.first_channel_mhz = header.frequency_mhz(static_cast<double>(channels.begin));
}

}  // namespace beamsift
