#include "io/net/replay.hpp"

#include <thread>

#include "pipeline/core/errors.hpp"

namespace beamsift::io {

Replay::Replay(std::vector<Source*> sources, double speed, Index repeats, ThreadPool& pool)
    : sources_(std::move(sources)), speed_(speed), pool_(pool) {
  for (const Source* source : sources_) {
    headers_.emplace_back(source->header()).spectra *= repeats;
    if (repeats > 1 && headers_.back().spectra != headers_.front().spectra)
      throw InputError("its beams differ in length, so they cannot be repeated");
  }
}

Index Replay::longest() const { return std::ranges::max_element(headers_, {}, &Header::spectra)->spectra; }

void Replay::read(Index beam, Range spectra, std::vector<std::byte>& out) {
  const Header& whole = header(beam);
  const Index row_bytes = whole.channels * sample_bytes(whole.sample_type);
  spectra = spectra.within({0, whole.spectra});
  out.resize(spectra.size() * row_bytes);
  const Index period = sources_[beam]->header().spectra;
  for (Index done = 0; done < spectra.size();) {
    const Range part =
        Range{0, spectra.size() - done}.shifted((spectra.begin + done) % period).within({0, period});
    read_once(*sources_[beam], part, {&out[done * row_bytes], row_bytes});
    done += part.size();
  }
}

void Replay::read_once(Source& source, Range spectra, Rows rows) {
  const Index bytes = sample_bytes(source.header().sample_type);
  const Region region{spectra, {0, source.header().channels}};
  for (const Gap& gap : source.read(region, rows, pool_)) {
    damaged_ = true;
    const auto& [lost, channels] = gap.region;
    for (Index spectrum = lost.begin; spectrum < lost.end; ++spectrum)
      std::fill_n(rows[spectrum - spectra.begin] + channels.begin * bytes, channels.size() * bytes,
                  std::byte{});
  }
  if (region.spectra.end == source.header().spectra && !source.lost_end().empty()) damaged_ = true;
}

void Replay::await(double spectra) const {
  std::this_thread::sleep_until(start_ +
                                std::chrono::duration<double>(spectra * header().spectrum_s / speed_));
}

}  // namespace beamsift::io
