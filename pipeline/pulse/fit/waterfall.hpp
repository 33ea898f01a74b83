#pragma once

// A pulse's waterfall: its samples on the host, dedispersed, in pieces of the band. Models of how the pulse
// sweeps are fitted to it. Times count samples of the waterfall's level.

#include <array>
#include <span>
#include <vector>

#include "pipeline/pulse/fit/series.hpp"

namespace beamsift {

// A Gaussian's best boxcar is this many of its standard deviations wide.
constexpr double kBoxcarSigmas = 2.8;

// A rival is fitted finely only if a rough fit has this share of the sky's score. A fine fit adds less.
constexpr double kWorthRefining = 0.5;

// Some neighbouring channels in which a pulse is lit.
struct LitPiece {
  Range channels;
  double amplitude = 0;  // the pulse's mean level in them, in any unit that all pieces share
  // The mean of the delays that were taken off the channels. So sample i was at time i + lag.
  double lag = 0;
  std::vector<Series::Box> samples{};  // less the baseline, and scaled so that a count is a variance
};

struct Waterfall {
  std::vector<LitPiece> pieces;  // by rising frequency; all have as many samples
  // Pieces in which the pulse's track is dark, going outwards below it and above it.
  std::array<std::vector<LitPiece>, 2> flanks{};
  int level = 0;
  double first = 0;  // where the waterfall's time 0 is, in the level's samples from the start of the data
};

// A Gaussian pulse that reaches piece p at time + slope * levers[p]. Its amplitude is the pieces', times a
// factor that is fitted.
struct Sweep {
  double time = 0;
  double slope = 0;
  double sigma = 1;
  double score = 0;  // its S/N squared, which is how much it lowers chi-squared
};

// Fits sweeps of one form to some pieces.
class SweepFitter {
 public:
  // `levers` has one value for each piece. The pieces must outlive the fitter.
  SweepFitter(std::span<const LitPiece> pieces, std::vector<double> levers);

  double score(const Sweep& sweep) const;
  // Climb from `start` to the best time and width, and then the best slope too. They stay near `start`.
  Sweep with_slope(const Sweep& start) const { return climb(start, false); }
  Sweep best(const Sweep& start) const { return climb(start, true); }

  // The mean and the standard deviation of the levers, weighted by the pieces' S/N squared. A sweep's time is
  // best known at that mean, and its error there is independent of the slope's.
  double pivot() const { return pivot_; }
  double spread() const { return spread_; }
  // The weighted least-squares sweep through the times that the pieces were dedispersed to, at sample `time`.
  Sweep along_lags(double time, double sigma) const;

 private:
  Sweep climb(const Sweep& start, bool turns) const;

  std::span<const LitPiece> pieces_;
  std::vector<double> levers_;
  std::vector<double> weights_;  // they add up to 1
  double pivot_ = 0;
  double spread_ = 0;
};

}  // namespace beamsift
