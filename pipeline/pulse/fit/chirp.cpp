#include "pipeline/pulse/fit/chirp.hpp"

namespace beamsift {
namespace {

// Each flank has this many pieces, and is half as wide as the pulse's band. A chirp that strays from the
// dispersion curve by one width at the band's edge strays by four at the flank's, which is in the waterfall.
constexpr Index kFlankPieces = 4;

SweepFitter linear_fitter(std::span<const LitPiece> pieces) {
  std::vector<double> middles;
  for (const LitPiece& piece : pieces)
    middles.push_back(static_cast<double>(piece.channels.begin + piece.channels.end) / 2);
  return {pieces, std::move(middles)};
}

// What a chirp gains in one flank, beyond the light that is on the dispersion curve there. `per_channel` is
// its score in each channel of the pulse's band. A piece counts for no more than that, and the first dark
// piece ends the chirp, so other interference in the flank adds little.
double flank_gain(std::span<const LitPiece> flank, const Sweep& chirp, const Sweep& track,
                  double per_channel) {
  // A piece is lit if it has half of the chirp's amplitude, and 2 standard deviations.
  constexpr double kLitShare = 0.25;
  constexpr double kLitScore = 4;
  double gain = 0;
  for (const LitPiece& piece : flank) {
    const SweepFitter fitter = linear_fitter({&piece, 1});
    const double expected = per_channel * static_cast<double>(piece.channels.size());
    const double score = fitter.score(chirp);
    if (score < std::max(kLitScore, kLitShare * expected)) break;
    gain += std::max(0.0, std::min(score, expected) -
                              fitter.score(fitter.along_lags(track.time, track.sigma)) - kLitScore);
  }
  return gain;
}

}  // namespace

void add_flanks(Waterfall& waterfall, Range band) {
  const Range lit = waterfall.pieces.front().channels.hull(waterfall.pieces.back().channels);
  const Index step = ceil_div(lit.size(), 2 * kFlankPieces);
  for (Index i = 0; i < kFlankPieces; ++i) {
    const std::array starts{lit.begin - (i + 1) * step, lit.end + i * step};
    for (const int side : {0, 1}) {
      const Range channels = Range{0, step}.shifted(starts[side]).within(band);
      if (!channels.empty()) waterfall.flanks[side].push_back({channels, 1});
    }
  }
}

// The pieces' amplitudes were measured on the dispersion curve, and are too low where a chirp strays from
// that. So a chirp of constant power is tried too. The fit may have taken only the part of a chirp that the
// curve can follow, so the chirp may go on into the flanks.
double chirp_score(const Waterfall& waterfall, const Sweep& track) {
  std::vector<LitPiece> even = waterfall.pieces;
  Index channels = 0;
  for (LitPiece& piece : even) {
    piece.amplitude = 1;
    channels += piece.channels.size();
  }
  Sweep best;
  for (const SweepFitter& fitter : {linear_fitter(waterfall.pieces), linear_fitter(even)}) {
    Sweep chirp = fitter.along_lags(track.time, track.sigma);
    chirp.score = fitter.score(chirp);
    if (chirp.score > kWorthRefining * track.score) chirp = fitter.best(chirp);
    if (chirp.score > best.score) best = chirp;
  }
  double score = best.score;
  for (const std::vector<LitPiece>& flank : waterfall.flanks)
    score += flank_gain(flank, best, track, best.score / static_cast<double>(channels));
  return score;
}

}  // namespace beamsift
