#include "pipeline/pulse/engine.hpp"

#include <utility>

namespace beamsift {

PulseEngine::PulseEngine(const PulsePlan& plan, Index beams, Index spare_chunks,
                         std::unique_ptr<PulseKernels> fitting, std::unique_ptr<PulseKernels> searching,
                         Crew::Member member)
    : plan_(plan),
      member_(member),
      kernels_(std::move(fitting)),
      searching_(std::move(searching)),
      work_(plan, beams, spare_chunks, queue_.memory()),
      first_pass_(work_.first_pass, *searching_) {
  std::vector<std::uint32_t> shares(plan.header.channels);
  for (Index channel = 0; channel < plan.header.channels; ++channel)
    shares[channel] =
        static_cast<std::uint32_t>(std::llround(std::ldexp(plan.dispersion.share(channel), kShareBits)));
  queue_.write(work_.shares, shares);
  queue_.write(work_.compact_rings, plan.history.compact_rings);
}

SearchedChunk PulseEngine::search() {
  SearchedChunk chunk = appended_;
  chunk.cells = first_pass_.search();
  return chunk;
}

void PulseEngine::reveal(const SearchedChunk& chunk) {
  searched_ += plan_.chunk;
  received_ = chunk.received;
  earlier_end_ = std::exchange(revealed_.end, chunk.stored);
  if (earlier_end_ == chunk.stored) return;
  ++compact_.chunks;
  for (int level = compact_.level_count - 1; level >= 0; --level)
    kernels_->fill_compact({chunk.samples, compact_, level});
}

void PulseEngine::append(const CleanChunk& chunk, Index first_beam) {
  const Index first = first_pass_.history().end;
  appended_ = {.samples = chunk.of_beams(plan_, Range{0, beams()}.shifted(first_beam)),
               .stored = first + plan_.chunk,
               .received = first + chunk.spectra};
  first_pass_.append(appended_.samples, &chunk.live[first_beam * kEighths]);
}

void PulseEngine::mask(const CleanChunk& chunk, Index beam, std::span<const std::vector<Blip>> impulses) {
  std::vector<SampleBox> masks;
  for (const std::vector<Blip>& some : impulses) {
    for (const auto& [time, width, channels, snr] : some) {
      const Range spectra =
          Range{0, static_cast<Index>(width)}.shifted(static_cast<Index>(time) - first_pass_.searched());
      masks.push_back(SampleBox::of(0, {spectra, channels}));
    }
  }
  in_batches(searching_->queue, masks, work_.masks, PulseWorkspace::kBatch, [&](Index count) {
    searching_->mask_impulses(chunk.of_beams(plan_, {beam, beam + 1}), work_.masks, count);
  });
}

std::vector<SeriesSample> PulseEngine::sum_series(std::span<const SeriesRequest> requests) {
  if (requests.empty()) return {};
  std::vector<Index> offsets;
  offsets.reserve(requests.size());
  Index total = 0;
  for (const SeriesRequest& request : requests)
    offsets.push_back(std::exchange(total, total + request.size()));
  std::vector<SeriesSample> samples(total);
  kernels_->sum_series({revealed_, compact_, work_.shares, requests.data(), offsets.data(),
                        std::ssize(requests), samples.data()});
  return samples;
}

void PulseEngine::erase(std::span<const Erasure> erasures) {
  in_batches(queue_, erasures, work_.erasures, PulseWorkspace::kBatch, [&](Index count) {
    kernels_->erase({revealed_, compact_, work_.shares, work_.erasures, count});
  });
}

}  // namespace beamsift
