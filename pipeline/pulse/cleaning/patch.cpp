#include "pipeline/pulse/cleaning/patch.hpp"

namespace beamsift {

Range ChunkPatch::rows_in(Range channels) const {
  return {std::ranges::upper_bound(rows_, channels.begin, {}, &Range::end) - rows_.begin(),
          std::ranges::lower_bound(rows_, channels.end, {}, &Range::begin) - rows_.begin()};
}

Series::Box ChunkPatch::sum(Index row, Range spectra) const {
  const Range inside = spectra.within(spectra_).shifted(row * (spectra_.size() + 1) - spectra_.begin);
  return inside.empty() ? Series::Box{} : totals_[inside.end] - totals_[inside.begin];
}

Series::Box ChunkPatch::sum(Region box) const {
  const Range inside = box.channels.within(rows());
  Series::Box total;
  for (Index row = inside.begin; row < inside.end; ++row) total = total + sum(row, box.spectra);
  return total;
}

Region ChunkPatch::refined(Region box, Range allowed) const {
  box.channels = brightest_run(allowed.within(rows()), [&](Index row) { return sum(row, box.spectra); });
  box.spectra =
      brightest_run(box.spectra.widened(box.spectra.size() / 2 + 1).within(spectra_), [&](Index time) {
        return sum({{time, time + 1}, box.channels});
      });
  return box;
}

Region ChunkPatch::with_wings(Region box) const {
  // A wing is taken above this S/N, which noise gives to one in 44.
  constexpr double kLitSnr = 2;
  // Each end grows by a quarter of the box at a time, up to `limit`.
  const auto grow = [&](Range Region::*axis, Range limit) {
    Range& own = box.*axis;
    const Index step = ceil_div(own.size(), 4);
    for (const bool upwards : {false, true}) {
      for (Region wing = box;; own = own.hull(wing.*axis)) {
        wing.*axis = Range{0, step}.shifted(upwards ? own.end : own.begin - step).within(limit);
        if (sum(wing).snr() < kLitSnr) break;
      }
    }
  };
  grow(&Region::spectra, box.spectra.widened(box.spectra.size() + 1).within(spectra_));
  grow(&Region::channels, rows());
  box.spectra = box.spectra.widened(1).within(spectra_);
  return box;
}

// The best S/N squared of boxcars no wider than the box, in `rows`, on tracks of that delay through the box.
double ChunkPatch::best_boxcar(Region box, Range rows, double delay) const {
  const double pivot = dispersion_.mean_share(channels_of(box.channels));
  const Index step = ceil_div(box.spectra.size(), 16);
  const Range starts = box.spectra.widened(step);
  std::vector<Series::Box> totals(ceil_div(starts.size(), step) + 1);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Index first = starts.begin + std::llround(delay * (share(row) - pivot));
    for (Index i = 1; i < std::ssize(totals); ++i)
      totals[i] = totals[i] + sum(row, {first, first + i * step});
  }
  double best = 0;
  for (std::size_t end = 1; end < totals.size(); ++end) {
    for (std::size_t begin = 0; begin < end; ++begin)
      best = std::max(best, (totals[end] - totals[begin]).power());
  }
  return best;
}

double ChunkPatch::sweep_gain(Region box) const {
  // The best box of a sweep is about as wide as the sweep across its rows, or as the pulse if that is more.
  // These are the sweeps that are tried, in the box's widths.
  constexpr std::array kSweeps{0.35, 0.7, 1.0, 1.4};
  const Range channels = channels_of(box.channels);
  const double across = dispersion_.share_per_channel(channels) * static_cast<double>(channels.size());
  double swept = 0;
  double level = 0;
  for (const Range band : {box.channels, box.channels.widened(box.channels.size()).within(rows())}) {
    level = std::max(level, best_boxcar(box, band, 0));
    for (const double sweep : kSweeps) {
      const double delay = sweep * static_cast<double>(box.spectra.size()) / across;
      swept = std::max({swept, best_boxcar(box, band, delay), best_boxcar(box, band, -delay)});
    }
  }
  return swept - level;
}

// A least-squares line through the rows' mean times against their shares, each weighted by the row's sum.
std::optional<ChunkPatch::Delay> ChunkPatch::delay(Region box) const {
  const Range window = box.spectra.widened(ceil_div(box.spectra.size(), 2)).within(spectra_);
  double power = 0;
  double mean_share = 0;
  double mean_time = 0;
  for (Index row = box.channels.begin; row < box.channels.end; ++row) {
    for (Index time = window.begin; time < window.end; ++time) {
      const double own = sum(row, {time, time + 1}).sum;
      power += own;
      mean_share += own * share(row);
      mean_time += own * static_cast<double>(time);
    }
  }
  if (power <= 0 || box.channels.size() < 2) return std::nullopt;
  mean_share /= power;
  mean_time /= power;
  double spread = 0;
  double covariance = 0;
  double variance = 0;
  for (Index row = box.channels.begin; row < box.channels.end; ++row) {
    const double lever = share(row) - mean_share;
    for (Index time = window.begin; time < window.end; ++time) {
      const auto [own, count] = sum(row, {time, time + 1});
      const double weight = lever * (static_cast<double>(time) - mean_time);
      spread += own * lever * lever;
      covariance += own * weight;
      variance += count * weight * weight;
    }
  }
  if (spread <= 0) return std::nullopt;
  return Delay{covariance / spread, std::sqrt(variance) / spread};
}

}  // namespace beamsift
