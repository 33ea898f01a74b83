#include "pipeline/voltage/antennas.hpp"

#include <fmt/core.h>

#include <map>
#include <numeric>
#include <set>

#include "pipeline/core/thread_pool.hpp"
#include "pipeline/drift/fields.hpp"

namespace beamsift {
namespace {

// A tone in one of A antennas has sqrt(A) times more S/N in the incoherent beam than in a coherent one, or as
// much if that antenna also has most of the noise. This leaves a fifth for the error of the two.
constexpr double kLeastIncoherentRatio = 0.8;
// One antenna supplies a tone if its S/N is at least kLeastAntennaSnr, and the S/N of all the others add up
// to under kMostInOthers of that. Then it has over two thirds of the tone. The noise of 1,000 antennas does
// not reach the first value, even with the long tail of a single spectrum's.
constexpr double kLeastAntennaSnr = 8;
constexpr double kMostInOthers = 0.5;
// The others' sum has a noise of sqrt(A). Enough spectra are read to bring the one antenna's S/N to
// kLeastAntennaSnr plus this many times that, so the rule above holds at three standard deviations or more.
constexpr double kNoiseMargin = 6;
// The voltages are read again on the host, which is far slower than the search. For tones that are `rfi`
// already, that only names the antenna, so it stops after this much in each batch of candidates: 32 spectra
// of one MeerKAT coarse channel. The value is a judgement.
constexpr Index kMostNamingBytes = 8192 * kMebibyte;
// The noise is measured on each side of the tone, in this many channels or four of its widths. Its level is
// then known to a third of the noise of the tone's own sum.
constexpr Index kLeastFlank = 64;

// One tone that is being measured.
struct AntennaSums {
  Candidate* candidate;
  std::vector<double> snrs;  // [antenna], added up over the spectra
  Index spectra = 0;
};

// The incoherent beam's S/N, if it is high enough for the tone to be from one antenna.
std::optional<double> suspect_snr(const Candidate& candidate, Index incoherent) {
  const bool open = candidate.is_candidate() || candidate.reason_code == Reason::other_beams;
  if (!open || candidate.values.type() != typeid(ToneValues)) return std::nullopt;
  const auto own = std::ranges::find(candidate.beams, incoherent, &BeamSnr::beam);
  if (own == candidate.beams.end()) return std::nullopt;
  const double best = std::ranges::max(candidate.beams, {}, &BeamSnr::snr).snr;
  return own->snr >= kLeastIncoherentRatio * best ? std::optional(own->snr) : std::nullopt;
}

// The channels that a tone covers in a spectrum.
Range channels_of(const Candidate& candidate, const Header& header, Index spectrum) {
  const ToneValues& tone = tone_of(candidate);
  const double since_s = (static_cast<double>(spectrum) + 0.5) * header.spectrum_s - candidate.time_s;
  const double centre = header.channel_at(candidate.frequency_mhz + 1e-6 * tone.drift_hz_s * since_s);
  const double half = tone.width_hz / header.channel_hz() / 2;
  return Range{std::llround(centre - half), std::llround(centre + half) + 1}.within({0, header.channels});
}

// Chooses spectra that are spread over the time in which the tone is on: the middle, then the quarters, and
// so on. So tones that need fewer share them with tones that need more.
std::set<Index> spectra_to_read(const Beamforming& forming, const Candidate& candidate,
                                double incoherent_snr) {
  const Header& header = forming.header;
  const Bounds on_s = tone_of(candidate).on_s;
  const Range on{std::llround(on_s.low / header.spectrum_s), std::llround(on_s.high / header.spectrum_s)};
  const double root = std::sqrt(header.antennas);
  const double share = std::pow((kLeastAntennaSnr + kNoiseMargin * root) / (incoherent_snr * root), 2);
  std::set<Index> chosen;
  for (Index parts = 2; parts <= 2 * on.size(); parts *= 2) {
    for (Index part = 0; part < parts; ++part) {
      if (static_cast<double>(chosen.size()) >= share * static_cast<double>(on.size())) return chosen;
      const Index spectrum = on.begin + (part + 1) % parts * on.size() / parts;
      if (forming.gaps_in({{spectrum, spectrum + 1}, {0, 1}}).empty() &&
          !channels_of(candidate, header, spectrum).empty())
        chosen.insert(spectrum);
    }
  }
  return chosen;
}

// The S/N of the channels `box` in one antenna's spectrum, each of which is the sum of so many powers.
double box_snr(std::span<const float> spectrum, Range box, double powers) {
  const Range near = box.widened(std::max(kLeastFlank, 4 * box.size())).within({0, std::ssize(spectrum)});
  std::vector<float> noise(spectrum.begin() + near.begin, spectrum.begin() + box.begin);
  noise.insert(noise.end(), spectrum.begin() + box.end, spectrum.begin() + near.end);
  if (noise.empty()) return 0;
  const auto median = noise.begin() + std::ssize(noise) / 2;
  std::ranges::nth_element(noise, median);
  // The median of a sum of k exponential powers is close to k - 1/3 of their mean.
  const double mean = *median * powers / (powers - 1.0 / 3);
  const auto count = static_cast<double>(box.size());
  const double sum = std::accumulate(spectrum.begin() + box.begin, spectrum.begin() + box.end, 0.0);
  return mean > 0 ? (sum / mean - count) * std::sqrt(powers / count) : 0;
}

// Adds one spectrum of one coarse channel to the sums of the tones that lie in it.
void measure_antennas(const HostChanneliser& channeliser, Index coarse, Index spectrum,
                      std::span<AntennaSums* const> tones, ThreadPool& pool) {
  const Beamforming& forming = *channeliser.forming;
  const auto size = static_cast<int>(forming.fft_size);
  const Steering steering = forming.steering(coarse);
  const Range ffts = Range{spectrum, spectrum + 1}.scaled(forming.integrate);
  std::vector<float> power(Index{steering.antennas} * size);
  const auto add = [&](Index /*fft*/, Index polarisation, Index antenna, const Complex* bins) {
    const float gain = steering.calibration[polarisation * steering.antennas + antenna].power();
    for (int i = 0; i < size; ++i) power[antenna * size + i] += gain * bins[bin_of(i, size)].power();
  };
  if (!channeliser.transform(coarse, ffts, pool, add)) return;
  const Index whole = ffts.size() - std::ranges::count(forming.factors(ffts), 0.0F);
  pool.for_each(std::ssize(tones), 1, [&](Index i) {
    AntennaSums& tone = *tones[i];
    const Range box = channels_of(*tone.candidate, forming.header, spectrum).shifted(-coarse * size);
    ++tone.spectra;
    for (Index antenna = 0; antenna < steering.antennas; ++antenna) {
      tone.snrs[antenna] += box_snr(std::span(power).subspan(antenna * size, size), box.within({0, size}),
                                    static_cast<double>(whole * steering.polarisations));
    }
  });
}

void give_antenna_verdict(const AntennaSums& tone) {
  const double scale = 1 / std::sqrt(std::max<Index>(tone.spectra, 1));
  const auto best = std::ranges::max_element(tone.snrs);
  const double snr = *best * scale;
  const double others = std::accumulate(tone.snrs.begin(), tone.snrs.end(), 0.0) * scale - snr;
  if (snr < kLeastAntennaSnr || others >= kMostInOthers * snr) return;
  tone.candidate->veto(
      Reason::one_antenna,
      fmt::format(
          "one antenna: S/N {:.1f} in antenna {}, and {:.1f} in all the others, over {} of the spectra", snr,
          best - tone.snrs.begin(), others, tone.spectra));
}

}  // namespace

void judge_antennas(const HostChanneliser& channeliser, std::span<Candidate> candidates, ThreadPool& pool,
                    Activity& activity) {
  const Beamforming& forming = *channeliser.forming;
  const VoltageHeader& recording = forming.recording;
  if (!forming.has_incoherent()) return;
  const Index spectrum_bytes =
      recording.antennas * forming.integrate * forming.fft_size * recording.sample_bytes();
  std::vector<AntennaSums> tones;
  tones.reserve(candidates.size());
  std::map<std::pair<Index, Index>, std::vector<AntennaSums*>> reads;  // by coarse channel and spectrum
  for (Candidate& candidate : candidates) {
    const std::optional<double> snr = suspect_snr(candidate, forming.coherent_beams());
    if (!snr || (!candidate.is_candidate() && std::ssize(reads) * spectrum_bytes >= kMostNamingBytes))
      continue;
    tones.push_back({&candidate, std::vector<double>(recording.antennas)});
    for (const Index spectrum : spectra_to_read(forming, candidate, *snr)) {
      const Range channels = channels_of(candidate, forming.header, spectrum);
      reads[{(channels.begin + channels.size() / 2) / forming.fft_size, spectrum}].push_back(&tones.back());
    }
  }
  for (const auto& [place, own] : reads) {
    measure_antennas(channeliser, place.first, place.second, own, pool);
    activity.step();
  }
  std::ranges::for_each(tones, give_antenna_verdict);
}

}  // namespace beamsift
