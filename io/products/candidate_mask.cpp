#include "io/products/candidate_mask.hpp"

#include <fmt/core.h>

#include <functional>

#include "pipeline/core/gap_list.hpp"
#include "pipeline/core/masks.hpp"

namespace beamsift::io {

std::vector<Range> candidate_mask(const SearchFrame& observation, const Candidate& candidate,
                                  const Header& samples) {
  const Header& whole = observation.header;
  std::vector<Range> runs = candidate.flagged_channels;
  for (const Range& masked : masked_channels(whole, observation.settings.masks))
    runs.push_back(whole.reordered(masked));
  const Index first = std::llround(whole.channel_at(samples.first_channel_mhz));
  for (Range& run : runs) run = run.shifted(-first).within({0, samples.channels});
  std::erase_if(runs, std::mem_fn(&Range::empty));
  return united(std::move(runs));
}

std::string channel_list(const std::vector<Range>& channels) {
  std::string text;
  for (const Range& run : channels) {
    for (Index channel = run.begin; channel < run.end; ++channel) text += fmt::format("{}\n", channel);
  }
  return text;
}

}  // namespace beamsift::io
