#include "pipeline/pulse/engine.hpp"

#include <utility>

namespace beamsift {

PulseEngine::PulseEngine(const PulsePlan& plan, Index beams, Leeway leeway,
                         std::unique_ptr<PulseKernels> fitting, std::unique_ptr<PulseKernels> searching,
                         Crew::Member member)
    : plan_(plan),
      member_(member),
      kernels_(std::move(fitting)),
      searching_(std::move(searching)),
      work_(plan, beams, leeway, queue_.memory()),
      first_pass_(work_.first_pass, *searching_) {
  std::vector<std::uint32_t> shares(plan.header.channels);
  for (Index channel = 0; channel < plan.header.channels; ++channel)
    shares[channel] =
        static_cast<std::uint32_t>(std::llround(std::ldexp(plan.dispersion.share(channel), kShareBits)));
  queue_.write(work_.shares, shares);
}

SearchedChunk PulseEngine::search() {
  SearchedChunk chunk = appended_;
  chunk.first = first_pass_.searched();
  chunk.cells = first_pass_.search();
  return chunk;
}

void PulseEngine::reveal(const SearchedChunk& chunk) {
  searched_ += plan_.chunk;
  received_ = chunk.received;
  if (std::exchange(revealed_.end, chunk.stored) == chunk.stored) return;
  ++compact_.chunks;
  const ChunkSamples shape{.beams = revealed_.beams, .channels = revealed_.channels};
  for (int level = compact_.level_count - 1; level > 0; --level)
    kernels_->fill_compact({shape, compact_, level});
}

void PulseEngine::append(const CleanChunk& chunk, Index first_beam) {
  const Index first = first_pass_.history().end;
  appended_ = {.stored = first + plan_.chunk, .received = first + chunk.spectra};
  first_pass_.append(chunk.of_beams(plan_, Range{0, beams()}.shifted(first_beam)),
                     &chunk.live[first_beam * kEighths]);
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
  if (must_undo_ && log_.touches(requests)) {
    const std::vector<AppliedErasure> later = log_.entries();
    apply(std::vector(later.rbegin(), later.rend()), true);
    must_undo_ = false;
  }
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

void PulseEngine::apply(std::span<const AppliedErasure> erasures, bool swaps) {
  in_batches(queue_, erasures, work_.erasures, PulseWorkspace::kBatch, [&](Index count) {
    kernels_->erase({revealed_, compact_, work_.shares, work_.erasures, count, work_.saved, swaps});
  });
}

void PulseEngine::erase(std::span<const Erasure> erasures) {
  std::vector<AppliedErasure> applied;
  for (const Erasure& erasure : erasures)
    applied.push_back(marks_.empty() ? AppliedErasure{erasure, stored()} : log_.add(erasure, stored()));
  apply(applied, false);
}

// Most series meet no later erasure, so those are undone only when one may.
void PulseEngine::look_back(const std::function<void()>& work) {
  const Index end = std::exchange(revealed_.end, marks_.front().stored);
  must_undo_ = true;
  work();
  revealed_.end = end;
  if (!std::exchange(must_undo_, false)) apply(log_.entries(), true);
}

void PulseEngine::drop_mark() {
  marks_.pop_front();
  log_.forget_before(marks_.empty() ? log_.count() : marks_.front().erasures);
}

}  // namespace beamsift
