#include "pipeline/core/thread_pool.hpp"
#include "pipeline/graph/producer.hpp"

namespace beamsift {
namespace {

class FileProducer final : public Producer, ProducerContext {
 public:
  // With a filler, all the sources are null.
  FileProducer(const ProducerContext& context, std::vector<Source*> sources, Index first,
               std::unique_ptr<StripeFiller> filler = nullptr)
      : ProducerContext(context),
        sources_(std::move(sources)),
        filler_(std::move(filler)),
        first_(first),
        missing_(sources_.size()) {
    outcome.spectra = first + header_.spectra;
  }

  // Files are one stretch. After it, this records the damage that lies past their ends.
  std::optional<Index> next_stretch() override {
    if (!std::exchange(begun_, true)) return first_;
    for (Index beam = 0; beam < std::ssize(sources_); ++beam) {
      if (sources_[beam] == nullptr || sources_[beam]->header().spectra != outcome.spectra) continue;
      for (const Gap& gap : sources_[beam]->lost_end()) outcome.gaps.add(beam, gap);
    }
    const Range channels = search.core(memory, 0).hull(search.core(memory, memory.tiles - 1));
    if (filler_) filler_->record_losses({{first_, outcome.spectra}, header_.reordered(channels)});
    return std::nullopt;
  }

  bool await_stripe() override { return tile_ < memory.tiles; }
  void cancel() override {
    if (filler_) filler_->cancel();
  }

 private:
  Range next_spectra() const {
    return Range{stripe_, stripe_ + 1}.scaled(memory.buffer.stripe_spectra).within({0, header_.spectra});
  }

  Range window(Index index) const { return search.window(memory, index, header_.spectra); }

  Range next_times() const override { return next_spectra().shifted(memory.ring_time(tile_, 0)); }

  // The region and the gaps count spectra from the start of the sources.
  std::vector<Gap> read_beam(Index beam, Region region) {
    Source* source = sources_[search.beam_read(beam)];
    const Range times = next_times();
    const Range present = region.spectra.within({0, source != nullptr ? source->header().spectra : 0});
    std::vector<Gap> gaps;
    if (!present.empty())
      gaps = source->read({present, region.channels}, buffer.rows_to_write(beam, times.begin), pool);
    if (present.size() < region.spectra.size()) {
      gaps.push_back({{{region.spectra.begin + present.size(), region.spectra.end}, region.channels},
                      source != nullptr ? "this beam ends early" : "this beam could not be opened"});
    }
    buffer.commit(beam, times, region.channels.size() * sample_bytes(header_.sample_type));
    return gaps;
  }

  // Returns the gaps of each beam, or of none if the search was stopped.
  std::vector<std::vector<Gap>> read_beams(Region region) {
    if (hooks.stop.stop_requested()) return {};
    if (filler_) {
      const std::optional<std::vector<Gap>> common = filler_->fill(region, next_times());
      return std::vector(common ? sources_.size() : 0, common.value_or(std::vector<Gap>{}));
    }
    std::vector<std::vector<Gap>> gaps(std::ssize(sources_));
    pool.for_each(std::ssize(sources_), 1, [&](Index beam) { gaps[beam] = read_beam(beam, region); });
    return gaps;
  }

  std::vector<Block> fill_stripe() override {
    const Range spectra = next_spectra();
    std::vector<std::vector<Gap>> gaps =
        read_beams({spectra.shifted(first_), header_.reordered(search.loaded(memory, tile_))});
    if (gaps.empty()) {
      abandon();
      return {};
    }

    for (Index beam = 0; beam < std::ssize(sources_); ++beam) {
      std::erase_if(missing_[beam],
                    [&](const Region& old) { return old.spectra.end <= window(window_).begin; });
      for (Gap& gap : gaps[beam]) {
        missing_[beam].push_back(
            {gap.region.spectra.shifted(-first_), header_.reordered(gap.region.channels)});
        gap.region.channels = gap.region.channels.within(header_.reordered(search.core(memory, tile_)));
        if (!filler_) outcome.gaps.add(search.beam_read(beam), gap);
      }
    }

    std::vector<Block> blocks;
    const Index windows = search.windows(memory, header_.spectra);
    for (; window_ < windows && window(window_).end <= spectra.end; ++window_) {
      for (Index group = 0; group < memory.beam_groups(); ++group) {
        Block& block = blocks.emplace_back(
            Block{.tile = tile_,
                  .window = window_,
                  .spectra = window(window_),
                  .beams = memory.beams_of(group),
                  .times = window(window_).shifted(memory.ring_time(tile_, 0)),
                  .next_time = window_ + 1 < windows ? memory.ring_time(tile_, window(window_ + 1).begin)
                                                     : memory.ring_time(tile_ + 1, 0)});
        for (Index beam = block.beams.begin; beam < block.beams.end; ++beam) {
          for (Region& region : block.missing.emplace_back(missing_[beam]))
            region.spectra = region.spectra.shifted(-window(window_).begin);
        }
      }
    }
    if (++stripe_ == memory.stripes_per_tile) {
      ++tile_;
      stripe_ = window_ = 0;
      missing_.assign(std::ssize(sources_), {});
    }
    return blocks;
  }

  // Records all that no returned block covers as not searched.
  void abandon() {
    outcome.stopped = true;
    for (; tile_ < memory.tiles; ++tile_, window_ = 0) {
      const Range spectra{window_ == 0 ? 0 : window(window_ - 1).end, header_.spectra};
      const Range channels = header_.reordered(search.core(memory, tile_));
      for (Index beam = 0; beam < std::ssize(sources_); ++beam)
        outcome.gaps.add(beam, {{spectra.shifted(first_), channels}, "the search was stopped"});
    }
  }

  const Header& header_ = search.plan().header;
  std::vector<Source*> sources_;
  std::unique_ptr<StripeFiller> filler_;
  Index first_;
  bool begun_ = false;
  // What is read next.
  Index tile_ = 0;
  Index stripe_ = 0;
  Index window_ = 0;
  std::vector<std::vector<Region>> missing_;  // for each beam, in the windows still to come
};

}  // namespace

Supply supply_from(std::span<Source* const> sources, Index first) {
  return [sources = std::vector(sources.begin(), sources.end()), first](const ProducerContext& context) {
    return std::make_unique<FileProducer>(context, sources, first);
  };
}

std::unique_ptr<Producer> produce_with(std::unique_ptr<StripeFiller> filler, const ProducerContext& context,
                                       Index first) {
  return std::make_unique<FileProducer>(context, std::vector<Source*>(context.memory.buffer.beams), first,
                                        std::move(filler));
}

}  // namespace beamsift
