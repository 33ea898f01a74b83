#include "pipeline/injection/raw_samples.hpp"

#include <cstring>

#include "pipeline/injection/dice.hpp"
#include "pipeline/samples/plane.hpp"

namespace beamsift {
namespace {

// Sets runs of equal values to NaN. Both searches take such runs for padding, and a signal that was added to
// one would make it pass for data.
void blank_equal_runs(std::vector<float>& values) {
  for (auto run = values.begin(); run != values.end();) {
    const auto end = std::find_if(run + 1, values.end(), [&](float value) { return value != *run; });
    if (end - run >= kPaddingRun) std::fill(run, end, NAN);
    run = end;
  }
}

// The standard deviation of the noise, or 0 if there is none to measure. It comes from differences between
// values, which takes out slopes and wide signals. A clip takes out narrow signals.
double robust_sigma(const std::vector<float>& values) {
  // The distance between the two values of a difference. Next neighbours may share noise, through a filter's
  // response or a detector's time constant. The distance is a judgement: a larger one lets in more of a
  // slope.
  constexpr std::size_t kLag = 3;
  // With fewer differences than this, the noise counts as unknown. The number is a judgement.
  constexpr std::size_t kFewest = 8;
  // Differences beyond this many times their upper quartile are left out. Unlike the median, that quartile is
  // not 0 for samples of one or two bits. For Gaussian noise the clip is at 6.9 standard deviations of a
  // difference, and even for exponential noise it lowers the result by under 1%.
  constexpr double kClip = 6;
  std::vector<double> steps;
  steps.reserve(values.size());
  for (std::size_t i = kLag; i < values.size(); ++i) {
    const double step = std::abs(static_cast<double>(values[i]) - values[i - kLag]);
    if (std::isfinite(step)) steps.push_back(step);
  }
  if (steps.size() < kFewest) return 0;
  const auto quartile = steps.begin() + std::ssize(steps) * 3 / 4;
  std::ranges::nth_element(steps, quartile);
  double squares = 0;
  double count = 0;
  for (const double step : steps) {
    if (step > kClip * *quartile) continue;
    squares += step * step;
    ++count;
  }
  return std::sqrt(squares / count / 2);
}

// The factor by which the other samples must rise further, to make up for those at the highest value, which
// cannot rise. At one or two bits those are many.
double saturation_gain(const std::vector<float>& values, float highest) {
  // The limit is reached when three quarters of the samples are saturated. It is a judgement, not a
  // measurement.
  constexpr double kMostGain = 4;
  const auto present = std::ranges::count_if(values, [](float value) { return std::isfinite(value); });
  const auto room = std::max<Index>(present - std::ranges::count(values, highest), 1);
  return std::min(kMostGain, static_cast<double>(present) / static_cast<double>(room));
}

}  // namespace

RawSamples::RawSamples(const Header& header, const std::vector<Range>& masked, Region region, Rows rows,
                       const Stream::Delivery& delivery, HeapShape heaps)
    : header_(header), region_(region), rows_(rows), heaps_(heaps), heap_starts_(delivery.heap_starts) {
  for (const Gap& gap : delivery.gaps) absent_.push_back(gap.region);
  for (const Range& channels : masked) absent_.push_back({region.spectra, header.reordered(channels)});
}

std::byte* RawSamples::place(Index spectrum, Index channel) const {
  const Index bytes = sample_bytes(header_.sample_type);
  const Index column = channel - region_.channels.begin;
  if (!heaps_) return rows_[spectrum - region_.spectra.begin] + column * bytes;
  const Index time = spectrum / heaps_.spectra;
  const Index sub_bands = region_.channels.size() / heaps_.channels;
  const Index start =
      heap_starts_[(time - region_.spectra.begin / heaps_.spectra) * sub_bands + column / heaps_.channels];
  if (start < 0) return nullptr;
  const Index row = start + spectrum - std::max(time * heaps_.spectra, region_.spectra.begin);
  return rows_.data + (row * heaps_.channels + column % heaps_.channels) * bytes;
}

std::byte* RawSamples::place(const Strip& strip, Index along) const {
  return strip.axis == Strip::Axis::time ? place(along, strip.at) : place(strip.at, along);
}

float RawSamples::value_at(const std::byte* sample) const {
  if (sample == nullptr) return NAN;
  return with_sample_type(header_.sample_type, [&](auto value) {
    std::memcpy(&value, sample, sizeof value);
    return static_cast<float>(value);
  });
}

std::vector<float> RawSamples::load(const Strip& strip) const {
  std::vector<float> values(strip.along.size());
  for (Index i = 0; i < strip.along.size(); ++i) values[i] = value_at(place(strip, strip.along.begin + i));
  const bool in_time = strip.axis == Strip::Axis::time;
  for (const auto& [spectra, channels] : absent_) {
    const Range part = (in_time ? spectra : channels).within(strip.along).shifted(-strip.along.begin);
    if (!part.empty() && (in_time ? channels : spectra).contains(strip.at))
      std::fill_n(values.begin() + part.begin, part.size(), NAN);
  }
  blank_equal_runs(values);
  return values;
}

bool RawSamples::padded_across_band(Index spectrum, Index channel) const {
  const float value = value_at(place(spectrum, channel));
  const auto equal = [&](Index other) {
    return region_.channels.contains(other) && value_at(place(spectrum, other)) == value;
  };
  Range run{channel, channel + 1};
  while (run.size() < kPaddingRun && equal(run.begin - 1)) --run.begin;
  while (run.size() < kPaddingRun && equal(run.end)) ++run.end;
  return run.size() == kPaddingRun;
}

void RawSamples::raise(const Strip& strip, Index first, std::span<double> sigmas, std::uint64_t key) {
  const std::vector<float> values = load(strip);
  const float highest = header_.saturated_value();
  const double scale = robust_sigma(values) * saturation_gain(values, highest);
  const Dice dither = Dice(key).at(strip.at);
  for (Index i = 0; i < std::ssize(sigmas); ++i) {
    const Index along = first + i;
    const double value = values[along - strip.along.begin];
    // A saturated run across the band is not padding: this very signal may have made it.
    if (scale == 0 || !std::isfinite(value) ||
        (strip.axis == Strip::Axis::time && value != highest && padded_across_band(along, strip.at))) {
      sigmas[i] = 0;
      continue;
    }
    with_sample_type(header_.sample_type, [&]<class Sample>(Sample sample) {
      double raised = value + std::max(sigmas[i], 0.0) * scale;
      // A pulse may add far less than one count to a sample, so the fraction becomes the chance of one more
      // count.
      if constexpr (std::is_integral_v<Sample>)
        raised = std::min(std::floor(raised + dither.at(along).share()), std::max<double>(highest, value));
      sample = static_cast<Sample>(raised);
      std::memcpy(place(strip, along), &sample, sizeof sample);
    });
  }
}

}  // namespace beamsift
