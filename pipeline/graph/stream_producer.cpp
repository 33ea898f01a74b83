#include "pipeline/core/thread_pool.hpp"
#include "pipeline/graph/producer.hpp"

namespace beamsift {
namespace {

// A stream may run for months, so its record lists only this many gaps one by one.
constexpr Index kListedStreamGaps = 1000;

// The stream holds a window of the whole band, which passes through the buffer one tile to a stripe.
class StreamProducer final : public Producer, ProducerContext {
 public:
  StreamProducer(const ProducerContext& context, Stream& stream) : ProducerContext(context), stream_(stream) {
    outcome.gaps = outcome.holes = GapList(kListedStreamGaps);
  }

  std::optional<Index> next_stretch() override {
    if (!std::exchange(begun_, true)) return 0;
    const auto lose = [&](Range spectra, const char* reason) {
      outcome.gaps.add(kAllBeams, {{spectra, search.plan().band()}, reason});
    };
    outcome.spectra = stream_.await(kOpenEnded).spectra;
    lose({first_ + spectra_.end, outcome.spectra}, "too few spectra for a window lie beside shed data");
    const std::optional<Range> shed = hooks.activity->waiting([&] { return stream_.skip_shed(); });
    if (!shed) return std::nullopt;
    lose(*shed, "shed, because the search was slower than the data");
    stripe_ = 0;
    spectra_ = {};
    return first_ = shed->end;
  }

  bool await_stripe() override {
    if (tile() > 0) return true;
    const Activity::Wait for_data(*hooks.activity);
    // Where windows overlap, the one before is kept, since the last window ends with the data and so may
    // reach back.
    stream_.release(first_ + (search.carries_state() ? spectra_.end : spectra_.begin));
    const Stream::Reach reach = stream_.await(first_ + search.window(memory, window(), kOpenEnded).end);
    const Index length = reach.spectra - first_;
    if (window() >= search.windows(memory, length)) return false;
    spectra_ = search.window(memory, window(), length);
    arrived_ = reach.arrived;
    return true;
  }

  void cancel() override { stream_.cancel(); }

  Range next_times() const override {
    return Range{0, spectra_.size()}.shifted(stripe_ * memory.buffer.stripe_spectra);
  }

  std::vector<Block> fill_stripe() override {
    const Range times = next_times();
    const Range loaded = header_.reordered(search.loaded(memory, tile()));
    const Index unit = std::max<Index>(memory.heaps.channels, 1);
    const Region region{spectra_.shifted(first_), loaded.blocks(unit).scaled(unit)};
    std::vector<Stream::Delivery> deliveries(stream_.beams());
    pool.for_each(stream_.beams(), 1, [&](Index beam) {
      deliveries[beam] =
          stream_.read(search.beam_read(beam), region, buffer.rows_to_write(beam, times.begin), pool);
      buffer.commit(
          beam, times,
          memory.heaps ? memory.buffer.row_bytes : loaded.size() * sample_bytes(header_.sample_type));
    });

    std::vector<Block> blocks;
    for (Index group = 0; group < memory.beam_groups(); ++group) {
      Block& block = blocks.emplace_back(Block{.tile = tile(),
                                               .window = window(),
                                               .spectra = spectra_,
                                               .beams = memory.beams_of(group),
                                               .times = times,
                                               .next_time = times.begin + memory.buffer.stripe_spectra,
                                               .arrived = arrived_,
                                               .heaps = {region, loaded.begin, {}}});
      for (Index beam = block.beams.begin; beam < block.beams.end; ++beam) {
        std::ranges::copy(deliveries[beam].heap_starts, std::back_inserter(block.heaps.starts));
        std::vector<Region>& missing = block.missing.emplace_back();
        for (Gap& gap : deliveries[beam].gaps) {
          auto& [spectra, channels] = gap.region;
          missing.push_back({spectra.shifted(-region.spectra.begin), header_.reordered(channels)});
          channels = channels.within(header_.reordered(search.core(memory, tile())));
          outcome.gaps.add(search.beam_read(beam), gap);
        }
      }
    }
    ++stripe_;
    return blocks;
  }

 private:
  Index tile() const { return stripe_ % memory.tiles; }
  Index window() const { return stripe_ / memory.tiles; }

  const Header& header_ = search.plan().header;
  Stream& stream_;
  bool begun_ = false;
  Index first_ = 0;   // the stretch's first spectrum
  Index stripe_ = 0;  // the next one, counted in the stretch
  Range spectra_;     // of the latest window
  Instant arrived_;   // when its last sample came
};

}  // namespace

Supply supply_from(Stream& stream) {
  return
      [&stream](const ProducerContext& context) { return std::make_unique<StreamProducer>(context, stream); };
}

}  // namespace beamsift
