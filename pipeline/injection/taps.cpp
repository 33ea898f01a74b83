#include "pipeline/injection/taps.hpp"

namespace beamsift {
namespace {

class TappedSource final : public Source {
 public:
  TappedSource(Source& source, Index beam, Injector& injector)
      : source_(source), beam_(beam), injector_(injector) {}

  const Header& header() const override { return source_.header(); }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    Stream::Delivery delivery{source_.read(region, out, pool)};
    injector_.add_to(beam_, region, out, delivery, {});
    return std::move(delivery.gaps);
  }
  std::vector<Gap> lost_end() const override { return source_.lost_end(); }

 private:
  Source& source_;
  Index beam_;
  Injector& injector_;
};

}  // namespace

TappedSources::TappedSources(std::span<Source* const> sources, Injector& injector)
    : sources_(sources.size()) {
  for (Index beam = 0; beam < std::ssize(sources); ++beam) {
    if (sources[beam] == nullptr) continue;
    sources_[beam] = taps_.emplace_back(std::make_unique<TappedSource>(*sources[beam], beam, injector)).get();
  }
}

Stream::Delivery TappedStream::read(Index beam, Region region, Rows out, ThreadPool& pool) {
  Delivery delivery = StreamTap::read(beam, region, out, pool);
  injector_.add_to(beam, region, out, delivery, heaps());
  return delivery;
}

std::optional<Range> TappedStream::skip_shed() {
  injector_.settle_all();
  const std::optional<Range> shed = StreamTap::skip_shed();
  if (shed) injector_.restart_at(shed->end);
  return shed;
}

}  // namespace beamsift
