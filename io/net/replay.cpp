#include "io/net/replay.hpp"

#include <thread>

namespace beamsift::io {

Index Replay::longest() const {
  Index spectra = 0;
  for (const Source* source : sources_) spectra = std::max(spectra, source->header().spectra);
  return spectra;
}

void Replay::read(Index beam, Range spectra, std::vector<std::byte>& out) {
  Source& source = *sources_[beam];
  const Index bytes = sample_bytes(source.header().sample_type);
  const Region region{spectra.within({0, source.header().spectra}), {0, source.header().channels}};
  out.resize(region.spectra.size() * region.channels.size() * bytes);
  if (out.empty()) return;
  const Rows rows{out.data(), region.channels.size() * bytes};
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
