#include "pipeline/voltage/beamforming.hpp"

#include <fmt/core.h>

#include "pipeline/core/errors.hpp"
#include "pipeline/core/gap_list.hpp"
#include "pipeline/core/text.hpp"

namespace beamsift {
namespace {

// By default, fine channels are as wide as they can be up to this. It gives the sizes that the GBT and
// MeerKAT use: 2^20 channels of 2.8 Hz, and 2^17 of 1.6 Hz.
constexpr double kWidestUsualHz = 3;
// At the edge of a slice, an antenna's phase may be this many turns from the middle of the array's. The beam
// then keeps at least cos^2 of that angle, which is 99.6% of its power.
constexpr double kMostPhaseError = 0.01;
// These many slices meet that bound for antennas whose delays differ by more than a whole sample, which the
// coarse channels' own filters would not allow.
constexpr int kMostSlices = 64;

// Recipes are named with hyphens in place of an OBSID's colons.
bool same_obsid(std::string_view a, std::string_view b) {
  const auto plain = [](char letter) { return letter == ':' ? '-' : letter; };
  return std::ranges::equal(a, b, {}, plain, plain);
}

}  // namespace

Header formed_header(const VoltageHeader& voltages, const VoltageSettings& settings) {
  Index size = settings.fft_size;
  if (size == 0) {
    size = static_cast<Index>(kFftSizeBounds.low);
    while (kFftSizeBounds.hold(2.0 * size) && std::abs(voltages.coarse_mhz()) * 1e6 > kWidestUsualHz * size)
      size *= 2;
  }
  if ((size & (size - 1)) != 0)
    throw InputError(fmt::format("voltages.fft_size is {}, and must be a power of two", size));
  const Index spectrum_samples = size * settings.integrate;
  if (voltages.samples < spectrum_samples) {
    throw InputError(fmt::format(
        "it has {} samples in each channel{}, and one spectrum takes {} FFTs of {}; lower --fft-size or "
        "--integrate",
        voltages.samples, voltages.early_end.empty() ? "" : ", since " + voltages.early_end,
        settings.integrate, size));
  }
  return {.format = "guppi",
          .source = voltages.source,
          .ra_deg = voltages.ra_deg,
          .dec_deg = voltages.dec_deg,
          .telescope_id = voltages.telescope_id,
          .start_mjd = voltages.start_mjd,
          .spectrum_s = voltages.sample_s * static_cast<double>(spectrum_samples),
          .first_channel_mhz = voltages.channel_centre_mhz(0) - voltages.coarse_mhz() / 2,
          .channel_step_mhz = voltages.coarse_mhz() / static_cast<double>(size),
          .channels = voltages.channels * size,
          .spectra = voltages.samples / spectrum_samples,
          .coarse_size = size,
          .antennas = voltages.antennas};
}

Recipe single_dish_recipe(const VoltageHeader& voltages) {
  const Index channels = voltages.first_channel + voltages.channels;
  return {.antennas = 1,
          .polarisations = voltages.polarisations,
          .channels = channels,
          .beams = {{voltages.source, std::nullopt}},
          .calibration = std::vector(channels * voltages.polarisations, Complex{1, 0}),
          .times_s = {0},
          .delays_ns = {0}};
}

Beamforming::Beamforming(std::shared_ptr<const VoltageSource> voltages, Header formed,
                         Index ffts_per_spectrum, Recipe recipe)
    : source(std::move(voltages)),
      header(std::move(formed)),
      integrate(ffts_per_spectrum),
      recipe_(std::move(recipe)) {
  require_fitting_recipe();
  const std::vector<bool> used = clean_calibration();
  header.antennas = std::ranges::count(used, true);
  if (header.antennas == 0)
    throw InputError("the recipe gives every antenna a weight of 0 in these channels");
  const double turns_across = 1e-3 * std::abs(recording.coarse_mhz()) * clean_delays(used);
  while (turns_across / (4 * slices_) > kMostPhaseError &&
         slices_<kMostSlices&& static_cast<double>(fft_size) / slices_> kFftSizeBounds.low)
    slices_ *= 2;
  for (const Range& samples : recording.lost) lost_ffts_.push_back(samples.blocks(fft_size));
  lost_ffts_ = united(std::move(lost_ffts_));
}

double Beamforming::unix_s(double spectra) const {
  return (header.start_mjd - kUnixEpochMjd) * kDaySeconds + spectra * header.spectrum_s;
}

void Beamforming::require_fitting_recipe() const {
  if (recipe_.antennas != recording.antennas) {
    throw InputError(fmt::format("the recipe is for {} antenna(s), and the recording has {}",
                                 recipe_.antennas, recording.antennas));
  }
  if (recipe_.polarisations != recording.polarisations) {
    throw InputError(fmt::format("the recipe is for {} polarisation(s), and the recording has {}",
                                 recipe_.polarisations, recording.polarisations));
  }
  if (recipe_.channels < recording.first_channel + recording.channels) {
    throw InputError(fmt::format("the recipe is for channels 0 to {}, and the recording has {} to {}",
                                 recipe_.channels - 1, recording.first_channel,
                                 recording.first_channel + recording.channels - 1));
  }
  if (coherent_beams() >= kMaxBeams)
    throw InputError(
        fmt::format("the recipe's {} beams are past the limit of {}", coherent_beams(), kMaxBeams - 1));
  const std::vector<double>& times = recipe_.times_s;
  if (!std::ranges::all_of(times, [](double time_s) { return std::isfinite(time_s); }) ||
      std::ranges::adjacent_find(times, std::greater_equal{}) != times.end())
    throw InputError("the recipe's times do not rise");
  // Delays may be carried on beyond either end for one step between rows, or for one spectrum. A lone row
  // serves the whole recording that it lies in. One antenna's delay changes no power.
  const Bounds recorded{unix_s(0), unix_s(static_cast<double>(header.spectra))};
  const double step_s = times.size() > 1
                            ? (times.back() - times.front()) / static_cast<double>(times.size() - 1)
                            : header.duration_s();
  const double slack_s = std::max(step_s, 0.0) + header.spectrum_s;
  if (recording.antennas > 1 &&
      (recorded.low < times.front() - slack_s || recorded.high > times.back() + slack_s)) {
    throw InputError(fmt::format(
        "the recipe's delays are for Unix times {:.1f} to {:.1f}, and the recording is from {:.1f} to {:.1f}",
        times.front(), times.back(), recorded.low, recorded.high));
  }
  if (!recipe_.obsid.empty() && !recording.obsid.empty() && !same_obsid(recipe_.obsid, recording.obsid)) {
    throw InputError(
        fmt::format("the recipe is for the observation '{:.80}', and the recording's OBSID is '{}'",
                    printable(recipe_.obsid), printable(recording.obsid)));
  }
}

std::vector<bool> Beamforming::clean_calibration() {
  const Index inputs = recipe_.polarisations * recipe_.antennas;
  std::vector<bool> used(recipe_.antennas);
  for (Index i = 0; i < recording.channels * inputs; ++i) {
    Complex& gain = recipe_.calibration[recording.first_channel * inputs + i];
    if (!std::isfinite(gain.power())) gain = {0, 0};
    if (gain.power() > 0) used[i % recipe_.antennas] = true;
  }
  return used;
}

double Beamforming::clean_delays(const std::vector<bool>& used) {
  double widest_ns = 0;
  for (Index row = 0; row < std::ssize(recipe_.delays_ns); row += recipe_.antennas) {
    Bounds all{INFINITY, -INFINITY};
    for (Index antenna = 0; antenna < recipe_.antennas; ++antenna) {
      double& delay_ns = recipe_.delays_ns[row + antenna];
      if (!used[antenna]) {
        delay_ns = 0;
      } else if (std::isfinite(delay_ns)) {
        all = {std::min(all.low, delay_ns), std::max(all.high, delay_ns)};
      } else {
        throw InputError(fmt::format("the recipe has a delay of antenna {} that is not a number", antenna));
      }
    }
    widest_ns = std::max(widest_ns, all.high - all.low);
  }
  return widest_ns;
}

Header Beamforming::beam_header(Index beam) const {
  Header own = header;
  own.incoherent = beam == coherent_beams();
  if (own.incoherent) return own;
  const auto& [name, position] = recipe_.beams.at(beam);
  if (!name.empty()) own.source = name;
  if (position) std::tie(own.ra_deg, own.dec_deg) = std::pair(position->ra_deg, position->dec_deg);
  return own;
}

std::string Beamforming::describe() const {
  const Index rest = recording.samples - header.spectra * integrate * fft_size;
  return fmt::format(
      "forming {} beam(s){} from {} of {} antenna(s), with {} FFTs of {} in a spectrum{}", coherent_beams(),
      has_incoherent() ? " and the incoherent sum" : "", header.antennas, recording.antennas, integrate,
      fft_size,
      rest > 0 ? fmt::format("; the last {:.4g} s fill no spectrum", rest * recording.sample_s) : "");
}

Steering Beamforming::steering(Index coarse) const {
  const double slice_channels = static_cast<double>(fft_size) / slices_;
  return {static_cast<int>(recording.antennas),
          static_cast<int>(recording.polarisations),
          static_cast<int>(coherent_beams()),
          slices_,
          1e-3 * header.frequency_mhz(static_cast<double>(coarse * fft_size) + slice_channels / 2),
          1e-3 * header.channel_step_mhz * slice_channels,
          &recipe_.calibration[(recording.first_channel + coarse) * recipe_.polarisations * recipe_.antennas],
          nullptr};
}

// A straight line through the two nearest rows.
std::vector<double> Beamforming::delays_ns(Range ffts) const {
  const std::vector<double>& times = recipe_.times_s;
  const Index count = coherent_beams() * recipe_.antennas;
  std::vector<double> delays(ffts.size() * count);
  for (Index fft = ffts.begin; fft < ffts.end; ++fft) {
    const double time_s = unix_s((static_cast<double>(fft) + 0.5) / static_cast<double>(integrate));
    const Index later = std::min(std::max<Index>(std::ranges::upper_bound(times, time_s) - times.begin(), 1),
                                 std::ssize(times) - 1);
    const Index earlier = std::max<Index>(later - 1, 0);
    const double share = later > earlier ? (time_s - times[earlier]) / (times[later] - times[earlier]) : 0;
    const double* from = &recipe_.delays_ns[earlier * count];
    const double* to = &recipe_.delays_ns[later * count];
    double* row = &delays[(fft - ffts.begin) * count];
    for (Index i = 0; i < count; ++i) row[i] = from[i] + share * (to[i] - from[i]);
  }
  return delays;
}

Index Beamforming::whole_ffts(Index spectrum) const {
  const Range ffts = Range{spectrum, spectrum + 1}.scaled(integrate);
  Index whole = integrate;
  for (auto lost = std::ranges::upper_bound(lost_ffts_, ffts.begin, {}, &Range::end);
       lost != lost_ffts_.end() && lost->begin < ffts.end; ++lost)
    whole -= lost->within(ffts).size();
  return whole;
}

// The search takes all spectra to be equally sensitive, and their noise to have the same tail. With half of
// the FFTs, a spectrum still adds more to a track's signal than to its noise.
bool Beamforming::is_searched(Index spectrum) const { return 2 * whole_ffts(spectrum) >= integrate; }

std::vector<float> Beamforming::factors(Range ffts) const {
  std::vector<float> all;
  for (Index fft = ffts.begin; fft < ffts.end; ++fft) {
    const auto lost = std::ranges::upper_bound(lost_ffts_, fft, {}, &Range::end);
    const bool whole = lost == lost_ffts_.end() || !lost->contains(fft);
    all.push_back(whole ? static_cast<float>(integrate) / static_cast<float>(whole_ffts(fft / integrate))
                        : 0);
  }
  return all;
}

std::vector<Gap> Beamforming::damaged(Region region, bool searched, const std::string& reason) const {
  std::vector<Range> spectra;
  for (const Range& lost : lost_ffts_) {
    const Range touched = lost.blocks(integrate).within(region.spectra);
    for (Index spectrum = touched.begin; spectrum < touched.end; ++spectrum) {
      if (is_searched(spectrum) == searched) spectra.push_back({spectrum, spectrum + 1});
    }
  }
  std::vector<Gap> gaps;
  for (const Range& run : united(std::move(spectra))) gaps.push_back({{run, region.channels}, reason});
  return gaps;
}

std::vector<Gap> Beamforming::gaps_in(Region region) const {
  return damaged(region, false, "blocks of voltages were lost");
}

std::vector<Gap> Beamforming::losses_in(Region region) const {
  return damaged(region, true, std::string(kInPart) + "blocks of voltages were lost");
}

std::vector<Gap> Beamforming::lost_end() const {
  if (recording.early_end.empty()) return {};
  return {{{{header.spectra, header.spectra + 1}, {0, header.channels}}, recording.early_end}};
}

Gap Beamforming::unread(Index coarse, Range ffts) const {
  return {{ffts.blocks(integrate), Range{coarse, coarse + 1}.scaled(fft_size)},
          "the file could not be read here"};
}

}  // namespace beamsift
