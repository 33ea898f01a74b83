#pragma once

// The dispersion delay that a bright box shows, in the search for impulses (suspects.hpp).

#include "pipeline/pulse/cleaning/box_sums.hpp"

namespace beamsift {

struct DelaySums {
  double first;
  double second;
  double third;

  BEAMSIFT_KERNEL DelaySums operator+(DelaySums other) const {
    return {first + other.first, second + other.second, third + other.third};
  }
};

// Both members are NaN if too few of the box's rows are lit.
struct BoxDelay {
  double spectra;  // across the whole band
  double error;

  // The slope of a least-squares line through the rows' mean arrival times against their shares
  // (dispersion.hpp), each weighted by the row's sum. sum_over(term) must give the total of term(sum, share,
  // time) over each row in each spectrum.
  template <class SumOver>
  BEAMSIFT_KERNEL static BoxDelay fit(const SumOver& sum_over) {
    const auto [power, shares, times] = sum_over([](BoxSum own, double share, double time) {
      return DelaySums{own.sum, own.sum * share, own.sum * time};
    });
    if (power <= 0) return {NAN, NAN};
    const auto [spread, covariance, variance] = sum_over(
        [mean_share = shares / power, mean_time = times / power](BoxSum own, double share, double time) {
          const double lever = share - mean_share;
          const double weight = lever * (time - mean_time);
          return DelaySums{own.sum * lever * lever, own.sum * weight, own.count * weight * weight};
        });
    return spread > 0 ? BoxDelay{covariance / spread, sqrt(variance) / spread} : BoxDelay{NAN, NAN};
  }

  BEAMSIFT_KERNEL bool is_surely_under(double limit) const {
    constexpr double kSureErrors = 2.5;  // which noise gives to one in 160
    return spectra + kSureErrors * error < limit;
  }
  // Whether it is three errors above 0, and may reach the limit.
  BEAMSIFT_KERNEL bool may_reach(double limit) const {
    return spectra > 3 * error && !is_surely_under(limit);
  }
};

}  // namespace beamsift
