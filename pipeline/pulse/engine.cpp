#include "pipeline/pulse/engine.hpp"

#include <stdexcept>

namespace beamsift {

PulseEngine::PulseEngine(const PulsePlan& plan, Index beams, Rings rings,
                         std::unique_ptr<PulseKernels> kernels)
    : plan_(plan),
      kernels_(std::move(kernels)),
      work_(plan, beams, rings, queue_.memory()),
      first_pass_(work_.first_pass, *kernels_) {
  std::vector<std::uint32_t> shares(plan.header.channels);
  for (Index channel = 0; channel < plan.header.channels; ++channel)
    shares[channel] =
        static_cast<std::uint32_t>(std::llround(std::ldexp(plan.dispersion.share(channel), kShareBits)));
  queue_.write(work_.shares, shares);
}

void PulseEngine::append(const CleanChunk& chunk, Index first_beam) {
  received_ = first_pass_.history().end + chunk.spectra;
  first_pass_.append(chunk.of_beams(plan_, Range{0, beams()}.shifted(first_beam)),
                     &chunk.live[first_beam * kEighths]);
}

std::vector<SeriesSample> PulseEngine::sum_series(std::span<const SeriesRequest> requests) {
  std::vector<SeriesSample> samples;
  while (!requests.empty()) {
    std::vector<Index> counts;
    Index sections = 0;
    for (const SeriesRequest& request : requests) {
      const Index more = ceil_div(request.length, kSeriesSection);
      if (std::ssize(counts) == PulseWorkspace::kBatch || sections + more > PulseWorkspace::kSectionBatch)
        break;
      counts.push_back(more);
      sections += more;
    }
    if (counts.empty()) throw std::logic_error("a series is longer than the workspace");
    const Index count = std::ssize(counts);
    queue_.upload(work_.requests, requests.data(), count * Index{sizeof(SeriesRequest)});
    queue_.write(work_.offsets, counts);
    queue_.exclusive_scan(work_.offsets, count);
    kernels_->sum_series(
        {revealed_, work_.shares, work_.requests, work_.offsets, count, sections, work_.series});
    const Index before = std::ssize(samples);
    samples.resize(before + sections * kSeriesSection);
    queue_.download(samples.data() + before, work_.series,
                    sections * kSeriesSection * Index{sizeof(SeriesSample)});
    requests = requests.subspan(count);
  }
  return samples;
}

void PulseEngine::erase(std::span<const Erasure> erasures) {
  in_batches(queue_, erasures, work_.erasures, PulseWorkspace::kBatch, [&](Index count) {
    kernels_->erase({revealed_, work_.shares, work_.erasures, count});
  });
}

}  // namespace beamsift
