#include "pipeline/pulse/fit/batch.hpp"

namespace beamsift {

// Hidden channels are summed by themselves, and subtracted. The sums are integers, so that is exact.
std::vector<SeriesSample> SeriesBatch::sum(PulseEngine& engine) const {
  std::vector<SeriesSample> samples = engine.sum_series(requests_);
  std::vector<SeriesRequest> parts;
  for (const auto& [request, channels] : hidden_) {
    SeriesRequest& part = parts.emplace_back(requests_[request]);
    part.begin = static_cast<int>(channels.begin);
    part.end = static_cast<int>(channels.end);
  }
  const std::vector<SeriesSample> unwanted = engine.sum_series(parts);
  auto part = unwanted.begin();
  auto answer = samples.begin();
  for (std::size_t passed = 0; const auto& [request, channels] : hidden_) {
    for (; passed < request; ++passed) answer += requests_[passed].size();
    for (SeriesSample& sample : std::span(answer, requests_[request].size())) {
      sample = {sample.sum - part->sum, sample.count - part->count};
      ++part;
    }
  }
  return samples;
}

}  // namespace beamsift
