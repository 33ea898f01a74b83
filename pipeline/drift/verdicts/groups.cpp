#include "pipeline/drift/verdicts/groups.hpp"

#include <numeric>

#include "pipeline/drift/fit/light_curve.hpp"

namespace beamsift {
namespace {

// Each signal is compared with so many neighbours in frequency on either side. It bounds the time that a
// crowded band takes. The parts of an emitter that have more unrelated signals between them stay apart.
constexpr Index kNeighbours = 48;
// How many standard deviations two drifts, or a tooth and its place in a comb, may be apart.
constexpr double kAgreeErrors = 3.5;

class Grouper {
 public:
  Grouper(const DriftPlan& plan, std::span<const Hit> hits) : plan_(plan), hits_(hits), order_(hits.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    first_ = order_;
    std::ranges::stable_sort(order_, {}, [&](Index hit) { return middle(hit); });
  }

  std::vector<Index> run() {
    std::vector<std::vector<Index>> kin(hits_.size());  // [hit]: the nearest above it that share its drift
    link_neighbours(kin);
    link_even_triples(kin);
    std::map<Index, std::vector<Index>> combs;  // by their first hits, which are the strongest
    for (const Index hit : order_) {
      if (toothed_[hit]) combs[first_of(hit)].push_back(hit);
    }
    for (const auto& [strongest, teeth] : combs) extend_comb(strongest, teeth);
    for (Index hit = 0; hit < std::ssize(hits_); ++hit) first_[hit] = first_of(hit);
    return std::move(first_);
  }

 private:
  double middle(Index hit) const { return hits_[hit].track.middle; }
  // A track's middle is known about four times better than the channels that it crosses.
  double middle_error(Index hit) const { return 0.25 + crossing_noise(hits_[hit].track, hits_[hit].snr) / 4; }

  Index first_of(Index hit) {
    while (first_[hit] != hit) hit = first_[hit] = first_[first_[hit]];
    return hit;
  }
  void link(Index a, Index b) {
    const auto [low, high] = std::minmax({first_of(a), first_of(b)});
    first_[high] = low;
  }

  // How far the rates of one emitter's parts may differ. A Doppler drift is proportional to the frequency.
  double rate_tolerance(const Hit& a, const Hit& b) const {
    const double hz = 1e6 * std::abs(plan_.header.frequency_mhz(plan_.header.reordered(a.track.middle)));
    const double apart_hz = std::abs(a.track.middle - b.track.middle) * plan_.header.channel_hz();
    return kAgreeErrors * std::sqrt(a.rate_error * a.rate_error + b.rate_error * b.rate_error) +
           std::abs(a.track.rate) * apart_hz / std::max(hz, apart_hz + 1);
  }
  bool share_drift(const Hit& a, const Hit& b) const {
    return !a.impulse && !b.impulse && a.stationary == b.stationary &&
           std::abs(a.track.rate - b.track.rate) <= rate_tolerance(a, b);
  }

  bool are_pieces(const Hit& stronger, const Hit& weaker) const {
    // A narrow tone that drifts on top of a wide signal is an emitter of its own.
    const auto rides = [](const Hit& tone, const Hit& wide) {
      return !tone.track.wide() && !tone.stationary && !tone.impulse &&
             !like_widths(tone.track, wide.track) && wide.track.wide();
    };
    // Between two pieces of a wide signal there may be a wing, which is not logged.
    const double spans = stronger.track.wide() && weaker.track.wide() ? 2 : 1;
    const double beside = spans * (stronger.track.width + weaker.track.width) + kPieceChannels;
    const Range rows = stronger.impulse ? weaker.rows.hull(stronger.rows) : weaker.rows;
    return !rides(stronger, weaker) && !rides(weaker, stronger) &&
           farthest(stronger.track, weaker.track, plan_.from_middle(rows.begin),
                    plan_.from_middle(rows.end - 1)) <= beside;
  }

  // Whether the two are parts of one band: its hops, or boxes of the widest filter with its wings between.
  bool are_in_one_band(const Hit& a, const Hit& b) const {
    // In widths. Ten hops that fill a fortieth of their band leave a longer gap in one band of ten.
    constexpr double kBandWidths = 16;
    const double widest = std::max(a.track.width, b.track.width);
    const bool hops = a.impulse && b.impulse && like_widths(a.track, b.track);
    const bool boxes = plan_.fills_filter(a.track) && plan_.fills_filter(b.track);
    return (hops || boxes) &&
           std::abs(a.track.middle - b.track.middle) <= (hops ? kBandWidths : kBandWidths / 4) * widest;
  }

  // In a band with a signal every 1,000 channels, whose drifts are as likely near any value as near twice
  // that, under one signal in 100 has so close a neighbour with so like a drift.
  bool are_sidebands(const Hit& a, const Hit& b) const {
    constexpr double kChannelsPerPrecision = 10;
    const double precision = std::max(1.0, std::abs(a.track.rate) / rate_tolerance(a, b));
    return std::abs(a.track.middle - b.track.middle) <=
           a.track.width + b.track.width + kChannelsPerPrecision * precision;
  }

  void link_neighbours(std::vector<std::vector<Index>>& kin) {
    // With four, a comb is still found if a few other signals of its drift lie between its teeth.
    constexpr std::size_t kMostKin = 4;
    for (Index place = 0; place < std::ssize(order_); ++place) {
      const Index low = order_[place];
      for (Index next = place + 1; next < std::min(std::ssize(order_), place + 1 + kNeighbours); ++next) {
        const Index high = order_[next];
        const Hit& stronger = hits_[std::min(low, high)];
        const Hit& weaker = hits_[std::max(low, high)];
        const bool near = middle(high) - middle(low) <= static_cast<double>(plan_.reach);
        if (!near && kin[low].size() == kMostKin) break;
        const bool alike = share_drift(stronger, weaker);
        if (alike && kin[low].size() < kMostKin) kin[low].push_back(high);
        if ((alike && are_sidebands(stronger, weaker)) || are_in_one_band(stronger, weaker) ||
            (near && are_pieces(stronger, weaker)))
          link(low, high);
      }
    }
  }

  // Three signals are evenly spaced by chance if the middle one happens to be within its error of its place,
  // which must therefore be a small share of the spacing.
  void link_even_triples(const std::vector<std::vector<Index>>& kin) {
    constexpr double kLeastSpacingErrors = 6 * kAgreeErrors;
    for (Index low = 0; low < std::ssize(hits_); ++low) {
      for (const Index centre : kin[low]) {
        for (const Index high : kin[centre]) {
          const double error =
              std::hypot(middle_error(centre), middle_error(low) / 2, middle_error(high) / 2);
          if (std::abs(middle(centre) - (middle(low) + middle(high)) / 2) > kAgreeErrors * error ||
              middle(centre) - middle(low) < kLeastSpacingErrors * error)
            continue;
          for (const Index tooth : {low, centre, high}) {
            link(low, tooth);
            toothed_[tooth] = true;
          }
        }
      }
    }
  }

  // Adds the lone teeth, whose neighbours were too faint, up to the comb's own length beyond its ends.
  // `teeth` are in rising order.
  void extend_comb(Index strongest, const std::vector<Index>& teeth) {
    std::vector<double> gaps;
    for (std::size_t i = 1; i < teeth.size(); ++i) gaps.push_back(middle(teeth[i]) - middle(teeth[i - 1]));
    // Most gaps are one spacing long, and the others several. The spacing sharpens along the comb.
    const auto quartile = gaps.begin() + std::ssize(gaps) / 4;
    std::ranges::nth_element(gaps, quartile);
    double spacing = *quartile;
    const double start = middle(teeth.front());
    double spacings = 0;  // from the start to the last tooth that is in its place
    const auto off_comb = [&](Index hit) { return std::abs(std::remainder(middle(hit) - start, spacing)); };
    for (const Index tooth : teeth) {
      const double steps = std::round((middle(tooth) - start) / spacing);
      if (steps >= 1 && off_comb(tooth) < spacing / 4) spacing = (middle(tooth) - start) / (spacings = steps);
    }
    const double length = spacing * spacings;
    const double end_error = std::max(middle_error(teeth.front()), middle_error(teeth.back()));
    const auto place_of = [&](double channel) {
      return std::ranges::lower_bound(order_, channel, {}, [&](Index hit) { return middle(hit); });
    };
    for (auto next = place_of(start - length), end = place_of(start + 2 * length); next != end; ++next) {
      const double tolerance = kAgreeErrors * std::hypot(middle_error(*next), 2 * end_error);
      // Of other signals with the comb's drift, at most one in four is so close to a tooth's place.
      if (8 * tolerance < spacing && off_comb(*next) <= tolerance &&
          share_drift(hits_[strongest], hits_[*next]))
        link(strongest, *next);
    }
  }

  // Pieces lie within the sum of their widths and this many channels, which is two blanks' margins.
  static constexpr double kPieceChannels = 6;

  const DriftPlan& plan_;
  std::span<const Hit> hits_;
  std::vector<Index> order_;  // the hits, by frequency
  std::vector<Index> first_;  // [hit]: an earlier hit of its group, or itself
  std::vector<bool> toothed_ = std::vector<bool>(hits_.size());
};

}  // namespace

std::vector<Index> find_groups(const DriftPlan& plan, std::span<const Hit> hits) {
  return Grouper(plan, hits).run();
}

}  // namespace beamsift
