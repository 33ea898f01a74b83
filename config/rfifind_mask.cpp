// The .mask of PRESTO's rfifind, in the byte order of the machine that wrote it. Only little-endian is read.
//
//   6 doubles   two thresholds, the start's MJD, an interval's seconds, the lowest channel's MHz, the step
//   3 int32     channels, intervals, spectra in an interval
//   a list      the channels that are masked throughout, after their count
//   a list      the intervals that are masked wholly, after their count
//   int32s      for each interval, how many channels are masked in it
//   lists       those channels, for each interval that has some but not all

#include <fmt/core.h>

#include <cstring>
#include <set>

#include "config/mask_file.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::config {
namespace {

// Takes numbers from the front of the bytes. It throws UsageError if they run out or are out of bounds.
class MaskBytes {
 public:
  explicit MaskBytes(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  T take() {
    if (rest_.size() < sizeof(T)) refuse("it ends early");
    T value{};
    std::memcpy(&value, rest_.data(), sizeof(T));
    rest_.remove_prefix(sizeof(T));
    return value;
  }
  Index integer(Range allowed, const char* what) {
    const Index value = take<std::int32_t>();
    if (!allowed.contains(value)) refuse(fmt::format("it has {} as {}", value, what));
    return value;
  }
  std::vector<Index> integers(Index count, Range allowed, const char* what) {
    std::vector<Index> values;
    while (std::ssize(values) < count) values.push_back(integer(allowed, what));
    return values;
  }
  bool ended() const { return rest_.empty(); }

  [[noreturn]] static void refuse(const std::string& why) {
    throw UsageError(fmt::format("it is neither text in UTF-8 nor a whole rfifind .mask ({})", why));
  }

 private:
  std::string_view rest_;
};

}  // namespace

RfifindMask parse_rfifind_mask(std::string_view bytes) {
  // These only refuse nonsense, and bound the memory that a damaged count can ask for.
  constexpr Range kCounts{1, Index{1} << 24};
  constexpr Bounds kMhz{-1e7, 1e7};
  constexpr Bounds kStepMhz{1e-12, 1e5};
  constexpr int kUnusedDoubles = 4;

  MaskBytes in(bytes);
  for (int i = 0; i < kUnusedDoubles; ++i) in.take<double>();
  RfifindMask mask;
  mask.lowest_mhz = in.take<double>();
  mask.step_mhz = in.take<double>();
  if (!kMhz.hold(mask.lowest_mhz) || !kStepMhz.hold(mask.step_mhz)) MaskBytes::refuse("it states no band");
  mask.channels = in.integer(kCounts, "its number of channels");
  mask.intervals = in.integer(kCounts, "its number of intervals");
  in.take<std::int32_t>();
  const Range channels{0, mask.channels};
  const Range channel_counts{0, mask.channels + 1};
  std::vector<bool> always(mask.channels);
  for (const Index channel : in.integers(in.integer(channel_counts, "a count"), channels, "a channel"))
    always[channel] = true;
  const std::vector<Index> listed =
      in.integers(in.integer({0, mask.intervals + 1}, "a count"), {0, mask.intervals}, "an interval");
  const std::set<Index> whole(listed.begin(), listed.end());
  std::vector<Index> counts = in.integers(mask.intervals, channel_counts, "a count");

  // An interval that is masked wholly says nothing about single channels.
  std::vector<std::int32_t> times_masked(mask.channels);
  Index telling = 0;
  for (Index interval = 0; interval < mask.intervals; ++interval) {
    Index& count = counts[interval];
    const std::vector<Index> masked = in.integers(count < mask.channels ? count : 0, channels, "a channel");
    if (whole.contains(interval)) count = mask.channels;
    if (count == mask.channels) continue;
    ++telling;
    for (const Index channel : masked) ++times_masked[channel];
  }
  if (!in.ended()) MaskBytes::refuse("it goes on after its last interval");

  for (Index channel = 0; channel < mask.channels; ++channel) {
    if (always[channel] || (telling > 0 && times_masked[channel] == telling))
      mask.always.push_back({channel, channel + 1});
  }
  mask.intervals_with_more =
      std::ranges::count_if(counts, [&](Index count) { return count > std::ssize(mask.always); });
  return mask;
}

}  // namespace beamsift::config
