#include "pipeline/voltage/producer.hpp"

#include <map>

#include "pipeline/injection/injector.hpp"
#include "pipeline/voltage/memory.hpp"

namespace beamsift {
namespace {

// Fills a stripe one coarse channel after another, and each in batches of FFTs:
//
//   file -> staging page -> (upload) -> channelise -> form beams -> the store -> the buffer's pages
//
// Only the voltages cross the bus. One thread reads the later batches and starts their uploads while the
// device works on the earlier ones.
class Beamformer final : public StripeFiller, ProducerContext {
 public:
  Beamformer(const ProducerContext& context, const Beamforming& forming, KernelMaker<VoltageKernels> kernels,
             Index first, Injector* injector)
      : ProducerContext(context),
        forming_(forming),
        first_(first),
        injector_(injector),
        store_(forming, memory.producer, search.plan().header.spectra, own_queue->memory()),
        kernels_(kernels(*own_queue)) {
    kernels_->prepare(store_.batch.fft_size, store_.batch_ffts * store_.batch.inputs());
  }

  std::optional<std::vector<Gap>> fill(Region region, Range times) override {
    std::vector<float*> pages(forming_.beams());
    for (Index place = 0; place < forming_.beams(); ++place)
      pages[search.beam_read(place)] =
          reinterpret_cast<float*>(buffer.rows_to_write(place, times.begin).data);
    own_queue->write(store_.pages, pages);
    const bool whole = run(plan_batches(region), region);
    kernels_->finish();
    if (!whole) return std::nullopt;

    std::vector<Gap> gaps = forming_.gaps_in(region);
    std::ranges::move(unread_in(region), std::back_inserter(gaps));
    for (Index place = 0; place < forming_.beams(); ++place) {
      const Index beam = search.beam_read(place);
      if (injector_ != nullptr && injector_->touches(beam, region)) inject(beam, region, pages[beam], gaps);
      buffer.commit(place, times, region.channels.size() * Index{sizeof(float)});
    }
    return gaps;
  }

  // Recorders lose blocks in ordinary use, so those are holes.
  void record_losses(Region searched) override {
    for (const Gap& gap : forming_.gaps_in(searched)) outcome.holes.add(kAllBeams, gap);
    for (const Gap& gap : forming_.losses_in(searched)) outcome.holes.add(kAllBeams, gap);
    for (const Gap& gap : unread_in(searched)) outcome.gaps.add(kAllBeams, gap);
    if (searched.spectra.end < forming_.header.spectra) return;
    for (const Gap& gap : forming_.lost_end()) outcome.gaps.add(kAllBeams, gap);
  }

  void cancel() override { cancelled_ = true; }

 private:
  struct Batch {
    Index coarse;
    Range ffts;
    Index number;  // counted from the start of the run; it chooses the staging page
  };

  std::vector<Gap> unread_in(Region region) const {
    std::vector<Gap> gaps;
    for (const auto& [unread, reason] : unread_) {
      const Region part{unread.spectra.within(region.spectra), unread.channels.within(region.channels)};
      if (!part.spectra.empty() && !part.channels.empty()) gaps.push_back({part, reason});
    }
    return gaps;
  }

  // Copies what the store has kept of the region, and returns the batches that form the rest. Tiles go by
  // rising frequency, and so do these, so that the store is left with what the next tile needs.
  std::vector<Batch> plan_batches(Region region) {
    const Range channels = region.channels.blocks(forming_.fft_size);
    const Index integrate = forming_.integrate;
    const Index whole_ffts = std::max(store_.batch_ffts, integrate);
    std::vector<Batch> batches;
    for (Index i = 0; i < channels.size(); ++i) {
      const Index coarse = forming_.header.descending() ? channels.end - 1 - i : channels.begin + i;
      if (store_.kept > 0) {
        const auto [held, fresh] = held_.try_emplace({region.spectra.begin, coarse % store_.kept}, coarse);
        if (std::exchange(held->second, coarse) == coarse && !fresh) {
          copy_to_pages(coarse, region.spectra, region);
          continue;
        }
      }
      const Range all = region.spectra.scaled(integrate);
      for (Index start = all.begin; start < all.end; start += whole_ffts) {
        const Range whole = Range{start, start + whole_ffts}.within(all);
        for (Index fft = start; fft < whole.end; fft += store_.batch_ffts)
          batches.push_back({coarse, Range{fft, fft + store_.batch_ffts}.within(whole), planned_++});
      }
    }
    return batches;
  }

  // Returns false if it was stopped before the last batch.
  bool run(const std::vector<Batch>& batches, Region region) {
    const BufferShape& shape = memory.producer.staging;
    // The device also holds the batch that is about to start, and the one before it.
    const Index ahead = std::max<Index>(shape.device_pages - 2, 0);
    for (Index i = 0, sent = 0; i < std::ssize(batches); ++i) {
      if (cancelled_ || hooks.stop.stop_requested()) return false;
      for (; sent < std::min(i + ahead + 1, std::ssize(batches)); ++sent) send(batches[sent]);
      const Batch& batch = batches[i];
      outcome.voltage_upload_s += staging->wait(batch.number % shape.pages());
      kernels_->finish();
      form(batch, staging->device_page(batch.number % shape.pages(), batch.number % shape.device_pages));
      if (batch.ffts.end % forming_.integrate == 0)
        copy_to_pages(batch.coarse, batch.ffts.blocks(forming_.integrate), region);
      hooks.activity->step();
    }
    return true;
  }

  // Reads a batch's voltages, and starts their upload.
  void send(const Batch& batch) {
    const BufferShape& shape = memory.producer.staging;
    const Index page = batch.number % shape.pages();
    const Range samples = batch.ffts.scaled(forming_.fft_size);
    staging->prepare_write(page);
    if (!forming_.source->read(batch.coarse, samples, {staging->host_page(page), shape.row_bytes}, pool))
      unread_.push_back(forming_.unread(batch.coarse, batch.ffts));
    const PageExtent extent{shape.stripe_spectra, samples.size() * forming_.recording.sample_bytes()};
    staging->load(page, batch.number % shape.device_pages, extent);
    outcome.voltage_bytes += extent.rows * extent.row_bytes;
  }

  void form(const Batch& next, const std::byte* packed) {
    VoltageBatch batch = store_.batch;
    batch.steering = forming_.steering(next.coarse);
    const std::span gains(batch.steering.calibration, batch.inputs());
    const float largest = std::sqrt(std::ranges::max(gains, {}, &Complex::power).power());
    own_queue->upload(store_.calibration, gains.data(), static_cast<Index>(gains.size_bytes()));
    own_queue->write(store_.delays_ns, forming_.delays_ns(next.ffts));
    own_queue->write(store_.factors, forming_.factors(next.ffts));
    batch.steering.calibration = store_.calibration;
    batch.steering.delays_ns = store_.delays_ns;
    const Range spectra = next.ffts.blocks(forming_.integrate);
    batch.spectra = static_cast<int>(spectra.size());
    batch.ffts_per_spectrum = static_cast<int>(next.ffts.size() / spectra.size());
    batch.packed = packed;
    batch.largest_gain = largest > 0 ? largest : 1;
    batch.continues = next.ffts.begin % forming_.integrate != 0;
    batch.power = store_.power(next.coarse, spectra.begin - first_);
    kernels_->channelise(batch);
    kernels_->form_beams(batch);
  }

  // Copies those spectra of a coarse channel from the store, as far as they are in the stripe's region.
  void copy_to_pages(Index coarse, Range spectra, Region region) {
    const Index origin = coarse * forming_.fft_size;
    const Range channels = region.channels.within({origin, origin + forming_.fft_size});
    const Index pitch = memory.buffer.row_bytes / Index{sizeof(float)};
    kernels_->copy_beams(
        {.power = store_.power(coarse, spectra.begin - first_) + (channels.begin - origin),
         .fft_size = store_.batch.fft_size,
         .beams = store_.batch.all_beams(),
         .spectra = static_cast<int>(spectra.size()),
         .channels = static_cast<int>(channels.size()),
         .pages = store_.pages,
         .first = (spectra.begin - region.spectra.begin) * pitch + channels.begin - region.channels.begin,
         .pitch = pitch});
  }

  // Test signals are scaled to the noise on the host, so the few pages that get one go there and back.
  void inject(Index beam, Region region, float* page, const std::vector<Gap>& gaps) {
    std::vector<std::byte> samples =
        own_queue->read(reinterpret_cast<std::byte*>(page), region.spectra.size() * memory.buffer.row_bytes);
    injector_->add_to(beam, region, {samples.data(), memory.buffer.row_bytes}, {gaps}, {});
    own_queue->write(reinterpret_cast<std::byte*>(page), samples);
    kernels_->finish();
  }

  const Beamforming& forming_;
  Index first_;
  Injector* injector_;
  BeamformerStore store_;
  std::unique_ptr<VoltageKernels> kernels_;
  // The coarse channel that the store has, by a stripe's first spectrum and the channel's place in the store.
  std::map<std::pair<Index, Index>, Index> held_;
  std::vector<Gap> unread_;
  Index planned_ = 0;  // batches
  std::atomic<bool> cancelled_ = false;
};

}  // namespace

Supply supply_from(const Beamforming& forming, KernelMaker<VoltageKernels> kernels, Index first,
                   Injector* injector) {
  return [&forming, kernels, first, injector](const ProducerContext& context) {
    return produce_with(std::make_unique<Beamformer>(context, forming, kernels, first, injector), context,
                        first);
  };
}

}  // namespace beamsift
