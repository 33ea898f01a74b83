#pragma once

// Forms a part of one beam, or the antennas' own fine channels, on the host. The search keeps no beam once it
// has passed, so cut-outs, plots, cadences and exports read the voltages again through these.

#include <functional>
#include <mutex>

#include "pipeline/voltage/beamforming.hpp"
#include "pipeline/voltage/fourier.hpp"

namespace beamsift {

// Any thread may use it.
class HostChanneliser {
 public:
  explicit HostChanneliser(std::shared_ptr<const Beamforming> its_forming)
      : forming(std::move(its_forming)) {}

  // Gets the uncalibrated FFT of one polarisation of one antenna. Fine channel i is bins[bin_of(i,
  // fft_size)].
  using Visit = std::function<void(Index fft, Index polarisation, Index antenna, const Complex* bins)>;
  // Transforms those FFTs of a coarse channel, except the ones that lost samples. Calls for different
  // antennas may come at once. Returns false if some could not be read.
  bool transform(Index coarse, Range ffts, ThreadPool& pool, const Visit& visit) const;

  // Writes some fine channels of one spectrum of a beam, which must lie within one coarse channel. Returns
  // false if its voltages could not be read.
  bool form(Index beam, Index spectrum, Range channels, float* power, ThreadPool& pool) const;

  const std::shared_ptr<const Beamforming> forming;

 private:
  // Calls visit(fft, factor, rows) with the packed voltages of each whole FFT, in one row for each antenna.
  bool read(Index coarse, Range ffts, ThreadPool& pool,
            const std::function<void(Index, float, Rows)>& visit) const;
  bool form_coherent(Index beam, Index coarse, Range ffts, Range fine, float* power, ThreadPool& pool) const;
  bool form_incoherent(Index coarse, Range ffts, Range fine, float* power, ThreadPool& pool) const;
  // It is planned at its first use, since most searches never need it.
  const Fourier& fourier() const;

  mutable std::once_flag planned_;
  mutable std::optional<Fourier> fourier_;
};

// One beam as a Source, whose samples are formed as they are read. They agree with the search's to rounding.
// The spectra that lost their voltages are NaN, and only a file that cannot be read gives a gap.
class FormedBeam final : public Source {
 public:
  FormedBeam(std::shared_ptr<const HostChanneliser> its_channeliser, Index beam)
      : channeliser(std::move(its_channeliser)),
        beam_(beam),
        header_(channeliser->forming->beam_header(beam)) {}

  const Header& header() const override { return header_; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override;
  std::vector<Gap> lost_end() const override { return channeliser->forming->lost_end(); }

  const std::shared_ptr<const HostChanneliser> channeliser;

 private:
  Index beam_;
  Header header_;
};

}  // namespace beamsift
