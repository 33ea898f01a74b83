// Warns of a header that has the band's direction wrong.
//
// In such data every burst seems to reach the low frequencies first, and so to rise in frequency. The pulse
// search then sees only short pieces of a bright burst, and logs them as interference of low DM in part of
// the band. If the burst's dispersion delay is short, cleaning removes it as an impulse. After the search,
// this check reads the samples around a few such pieces again, on the host. It dedisperses them with the band
// in both directions, and warns if the reversed band fits far better.
//
// A row here is a spectrum of the excerpt that was read, which may bin several of the input's.

#include <numeric>

#include <fmt/ranges.h>

#include "pipeline/core/thread_pool.hpp"
#include "pipeline/cutout/excerpt.hpp"
#include "pipeline/graph/outcome.hpp"
#include "pipeline/pulse/kind.hpp"

namespace beamsift {
namespace {

// These four bound the check's cost for an observation. Larger values would catch fainter bursts and longer
// delays. They are judgements, not measurements.
constexpr std::size_t kMostPieces = 3;
constexpr Index kMostSamplesRead = Index{1} << 25;
constexpr Index kSideRows = 512;  // read on either side of a piece; also the longest delay that is tried
constexpr Index kSubBands = 64;
// A candidate in more than this share of the band is taken for a true impulse, and not for a piece. The value
// is a judgement, not a measurement.
constexpr double kMostPieceShare = 0.75;

double band_mhz(const Header& header) {
  return 1e-6 * header.channel_hz() * static_cast<double>(header.channels);
}

// The excerpt as [sub-band][row], in the input's order of channels, with zero mean and unit noise in each
// sub-band.
std::vector<std::vector<float>> sub_bands_of(const Excerpt& excerpt) {
  const Index rows = excerpt.header.spectra;
  const Index channels = excerpt.header.channels;
  const Index count = std::min(kSubBands, channels);
  std::vector bands(count, std::vector<float>(rows));
  for (Index channel = 0; channel < channels; ++channel) {
    double sum = 0;
    double squares = 0;
    for (Index row = 0; row < rows; ++row) {
      const double sample = excerpt.row(row)[channel];
      sum += sample;
      squares += sample * sample;
    }
    const double mean = sum / static_cast<double>(rows);
    const double variance = squares / static_cast<double>(rows) - mean * mean;
    if (!(variance > 0)) continue;
    const double scale = 1 / std::sqrt(variance * static_cast<double>(channels) / static_cast<double>(count));
    std::vector<float>& band = bands[channel * count / channels];
    for (Index row = 0; row < rows; ++row)
      band[row] += static_cast<float>((excerpt.row(row)[channel] - mean) * scale);
  }
  return bands;
}

// The best S/N of any dispersed track that passes within `reach` rows of the piece. A place in the band runs
// from 0 to 1 through the input's channels. The piece is at `row` and at the place `middle`, and
// `inverse_square` gives 1 / MHz^2 at a place. A track's S/N is that of its weaker half of the band, so that
// interference in one part of the band does not count.
double best_track(const std::vector<std::vector<float>>& bands, Index row, Index reach, double middle,
                  const std::function<double(double)>& inverse_square) {
  const Index count = std::ssize(bands);
  const Index rows = std::ssize(bands.front());
  const double whole = std::abs(inverse_square(1) - inverse_square(0));
  std::vector<double> shares(count);  // of the delay across the band
  for (Index band = 0; band < count; ++band) {
    const double place = (static_cast<double>(band) + 0.5) / static_cast<double>(count);
    shares[band] = (inverse_square(place) - inverse_square(middle)) / whole;
  }
  double best = 0;
  for (Index delay = 0; delay <= kSideRows; ++delay) {
    std::array<std::vector<double>, 2> halves;
    halves.fill(std::vector<double>(2 * reach + 2));
    for (Index band = 0; band < count; ++band) {
      const Index first = row - reach + std::llround(shares[band] * static_cast<double>(delay));
      const Range present = Range{first, first + 2 * reach + 1}.within({0, rows});
      for (Index i = present.begin; i < present.end; ++i)
        halves[2 * band / count][i - first + 1] += bands[band][i];
    }
    for (std::vector<double>& half : halves) std::partial_sum(half.begin(), half.end(), half.begin());
    for (Index width = 1; width <= reach; width *= 2) {
      const double noise = std::sqrt(0.5 * static_cast<double>(width * count));
      for (Index i = 0; i + width < std::ssize(halves[0]); ++i) {
        best = std::max(
            best, std::min(halves[0][i + width] - halves[0][i], halves[1][i + width] - halves[1][i]) / noise);
      }
    }
  }
  return best;
}

// Whether the piece belongs to a burst that fits far better with the band reversed.
bool rises_in_frequency(const Candidate& piece, Source& source) {
  // A piece's width over its bandwidth is about the slope of its burst, which says how long a delay to try.
  // The slope goes as frequency^-3, so it differs by this factor across an octave.
  constexpr double kSlopeAllowance = 8;
  // The S/N that both halves of the band must have. Of some 10^5 trials on noise, the best has about 3.2 in
  // both.
  constexpr double kLeastHalfSnr = 7;
  // An undispersed pulse fits both directions equally, so the reversed band must give this many times the
  // S/N. This value is a judgement, not a measurement.
  constexpr double kLeastGain = 2;
  const Header& header = source.header();
  const double width = pulse_of(piece).width_s / header.spectrum_s;
  const double longest = kSlopeAllowance * width * band_mhz(header) / pulse_of(piece).band_mhz();
  const Index bin = std::max<Index>(
      1, std::min(std::llround(std::ceil(longest / kSideRows)),
                  static_cast<long long>(kMostSamplesRead / (2 * kSideRows * header.channels))));
  const Index centre = std::llround(piece.time_s / header.spectrum_s);
  const Range spectra = Range{centre, centre}.widened(kSideRows * bin).within({0, header.spectra});
  const Excerpt excerpt(source, {{spectra, {0, header.channels}}, bin});
  if (excerpt.header.spectra < 2) return false;

  const std::vector<std::vector<float>> bands = sub_bands_of(excerpt);
  const Index row = std::llround((piece.time_s - seconds_into(header, excerpt.header.start_mjd)) /
                                 excerpt.header.spectrum_s);
  const Index reach = std::min<Index>(std::llround(width / static_cast<double>(bin)), kSideRows / 16) + 2;
  const auto channels = static_cast<double>(header.channels);
  const double middle =
      (header.channel_at(0.5 * (pulse_of(piece).band_low_mhz + pulse_of(piece).band_high_mhz)) + 0.5) /
      channels;
  const auto as_stated = [&](double share) {
    return std::pow(header.frequency_mhz(std::clamp(share * channels - 0.5, 0.0, channels - 1)), -2);
  };
  const double upwards =
      best_track(bands, row, reach, middle, [&](double share) { return as_stated(1 - share); });
  return upwards > kLeastHalfSnr && upwards > kLeastGain * best_track(bands, row, reach, middle, as_stated);
}

// The strongest peak of the whole band's power in the first 2^24 samples, as a piece, if there is a clear
// one.
std::optional<Candidate> first_impulse(Source& source) {
  // Cleaning removes impulses of up to about 60 spectra, so such an impulse fills one or two bins of this
  // size.
  constexpr Index kBin = 32;
  // Gaussian noise reaches this S/N in one bin in 10^9.
  constexpr double kLeastSnr = 6;
  const Header& header = source.header();
  const Range spectra{0, std::min(header.spectra, kMostSamplesRead / 2 / header.channels)};
  const Excerpt excerpt(source, {{spectra, {0, header.channels}}, kBin});
  if (excerpt.header.spectra < 2) return std::nullopt;
  const std::vector<std::vector<float>> bands = sub_bands_of(excerpt);
  std::vector<float> power(excerpt.header.spectra);
  for (const std::vector<float>& band : bands)
    std::ranges::transform(power, band, power.begin(), std::plus<>());
  const auto peak = std::ranges::max_element(power);
  if (*peak < kLeastSnr * std::sqrt(bands.size())) return std::nullopt;
  const double row = static_cast<double>(peak - power.begin()) + 0.5;
  const double middle_mhz = header.frequency_mhz(0.5 * static_cast<double>(header.channels - 1));
  const double half_mhz = 0.5e-6 * header.channel_hz() * static_cast<double>(header.channels);
  return Candidate{.time_s = seconds_into(header, excerpt.header.start_mjd) + row * excerpt.header.spectrum_s,
                   .values = PulseValues{.width_s = excerpt.header.spectrum_s,
                                         .band_low_mhz = middle_mhz - half_mhz,
                                         .band_high_mhz = middle_mhz + half_mhz}};
}

// Reviewer states the contract of each function.
class SidebandCheck final : public Reviewer {
 public:
  explicit SidebandCheck(const Header& header) : header_(header) {}

  // Keeps the strongest few of the candidates that could be pieces of an upward burst.
  void note(const std::vector<Candidate>& candidates) override {
    for (const Candidate& piece : candidates) {
      if ((piece.reason_code != Reason::low_dm && piece.reason_code != Reason::narrowband) ||
          piece.beam == kBeamMean || pulse_of(piece).band_mhz() > kMostPieceShare * band_mhz(header_))
        continue;
      pieces_.insert(std::ranges::upper_bound(pieces_, piece.snr, std::greater<>(), &Candidate::snr), piece);
      if (pieces_.size() > kMostPieces) pieces_.pop_back();
    }
  }

  // Tests each piece. If cleaning removed anything, it also tests the first beam's first impulse.
  std::string warning(const std::vector<Source*>& beams, const Outcome& outcome,
                      ThreadPool& pool) const override {
    std::vector<double> times_s(pieces_.size() + (outcome.samples.flagged > 0 ? 1 : 0), NAN);
    pool.for_each(std::ssize(times_s), 1, [&](Index i) {
      const bool logged = i < std::ssize(pieces_);
      Source* source = beams.at(logged ? pieces_[i].beam : 0);
      if (source == nullptr) return;
      const std::optional<Candidate> piece = logged ? pieces_[i] : first_impulse(*source);
      if (piece && rises_in_frequency(*piece, *source)) times_s[i] = piece->time_s;
    });
    std::erase_if(times_s, [](double time_s) { return std::isnan(time_s); });
    if (times_s.empty()) return {};
    std::ranges::sort(times_s);
    return fmt::format(
        "bright pulses sweep upwards in frequency, at {:.4g} s; if the sign of its foff is wrong, search it "
        "with --sideband {}",
        fmt::join(times_s, ", "), header_.descending() ? "upper" : "lower");
  }

 private:
  const Header& header_;
  std::vector<Candidate> pieces_;  // strongest first
};

}  // namespace

std::unique_ptr<Reviewer> sideband_check(const Header& header) {
  return std::make_unique<SidebandCheck>(header);
}

}  // namespace beamsift
