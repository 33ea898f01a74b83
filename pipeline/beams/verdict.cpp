#include "pipeline/beams/verdict.hpp"

#include <fmt/core.h>

namespace beamsift {
namespace {

using Kind = Sighting::Kind;

// These are shares of the S/N in the strongest beam. They are judgements of what beam patterns allow, and
// tests/search/beam_survey.cpp measures what they keep and veto together.
constexpr double kFarSidelobe = 1.0 / 15;  // a source may show this strongly in every beam
constexpr double kCrossingShare =
    0.22;  // interference that crosses the track may add this, up to kMostCrossingSnr
constexpr double kMostCrossingSnr = 4;
constexpr double kIncoherentShare = 0.8;  // a source is always weaker than this in the incoherent beam
constexpr double kLoneBeamShare = 0.5;    // what one scattered beam must show to veto alone
constexpr double kUnevenShare = 0.3;      // how far a source may leave the cancelled beams apart
// A source has 1 / sqrt(antennas) of its S/N in the incoherent beam, which for two or three antennas is too
// near kIncoherentShare. It may have this many times that, which for two antennas comes to equal S/N in both
// beams: halfway, in ratio, to a signal in one antenna.
constexpr double kIncoherentMargin = 1.4;
// The mean of the beams may hold this many times what the beams explain. A sum over less of the track than
// kLeastSummed says nothing of a weak signal. Both are judgements too.
constexpr double kMeanExcess = 1.2;
constexpr double kLeastSummed = 0.4;

// Applies the rules of docs/beams.md in order. Each returns its reason to veto the signal, or nothing.
class Jury {
 public:
  Jury(const BeamField& field, std::span<const Sighting> sightings, Index found_in, double redness)
      : field_(field),
        sightings_(sightings),
        found_in_(found_in),
        redness_(redness),
        least_(sighting_snr(field)) {
    std::vector<Index> coherent;
    coherent.reserve(field.count);
    for (Index beam = 0; beam < field.count; ++beam) {
      if (beam != field.incoherent && sightings[beam].kind != Kind::unknown) coherent.push_back(beam);
    }
    if (coherent.empty()) return;
    centre_ = std::ranges::binary_search(coherent, found_in)
                  ? found_in
                  : *std::ranges::max_element(coherent, {}, [&](Index beam) { return snr(beam); });
    best_ = snr(centre_);
    std::erase_if(coherent, [&](Index beam) { return beam == centre_ || field.neighbours(beam, centre_); });
    far_ = std::move(coherent);
  }

  std::string veto() const {
    if (centre_ < 0) return {};
    // The sidelobes of a few antennas are as high as any rule below allows. But a signal that adds up in
    // phase over the antennas comes from the beam's direction, whatever the other beams hold.
    if (field_.antennas > 0) return in_incoherent();
    for (const auto test : {&Jury::in_incoherent, &Jury::in_most, &Jury::in_many, &Jury::scattered,
                            &Jury::in_mean, &Jury::left_over}) {
      if (std::string reason = (this->*test)(); !reason.empty()) return reason;
    }
    return {};
  }

 private:
  double snr(Index beam) const { return sightings_[beam].shared_snr; }
  bool bright(Index beam, double share) const { return snr(beam) >= std::max(least_ + 1, share * best_); }

  // What a source may leave in distant beams: its sidelobes, and interference that crosses its track.
  double background() const {
    return std::max(kFarSidelobe * best_, std::min(kCrossingShare * best_, kMostCrossingSnr));
  }

  // A source in a coherent beam is weaker there by the root of the number of antennas, and others are
  // stronger.
  std::string in_incoherent() const {
    const double share =
        std::max(kIncoherentShare, field_.antennas > 0 ? kIncoherentMargin / std::sqrt(field_.antennas) : 0);
    if (!field_.incoherent || snr(*field_.incoherent) < std::max(least_, share * best_)) return {};
    return fmt::format("incoherent beam: S/N {:.1f} there, and {:.1f} in the best other beam",
                       snr(*field_.incoherent), best_);
  }

  std::string in_most() const {
    const auto others = static_cast<double>(far_.size());
    // Four standard errors of the median of the distant beams. The median of n has a variance of π/2n, and
    // 0.05 allows for noise that is a little correlated between beams.
    const double level = std::max(4 * std::sqrt(1.57 / others + 0.05 + redness_), background());
    const Index count = std::ranges::count_if(far_, [&](Index beam) { return snr(beam) >= level; });
    if (2 * count <= std::ssize(far_) || count < (field_.placed(centre_) ? 2 : field_.max_beams)) return {};
    return fmt::format("in most beams: {} of the {} {} have it too", count, far_.size(),
                       field_.placed(centre_) ? "distant ones" : "others");
  }

  std::string in_many() const {
    const Index count =
        1 + std::ranges::count_if(far_, [&](Index beam) { return bright(beam, kNearSidelobe); });
    if (count <= field_.max_beams) return {};
    return fmt::format("in many beams: bright in more than {}", field_.max_beams);
  }

  std::string scattered() const {
    if (!field_.placed(centre_)) return {};
    std::vector<Index> patch{centre_};
    std::vector<Index> rest;  // a beam with no data may hold the signal, and join the others
    for (Index beam = 0; beam < field_.count; ++beam) {
      if (beam != centre_ && field_.placed(beam) &&
          (snr(beam) >= least_ || sightings_[beam].kind == Kind::unknown))
        rest.push_back(beam);
    }
    for (std::size_t i = 0; i < patch.size(); ++i) {
      const auto joined = std::stable_partition(
          rest.begin(), rest.end(), [&](Index beam) { return !field_.neighbours(beam, patch[i]); });
      patch.insert(patch.end(), joined, rest.end());
      rest.erase(joined, rest.end());
    }
    // An unrelated signal may lie along the track. So a covered beam proves nothing, and one alone must be
    // surer.
    std::erase_if(rest, [&](Index beam) {
      return sightings_[beam].kind == Kind::covered || !bright(beam, 1.5 * kNearSidelobe);
    });
    if (rest.empty() || (rest.size() == 1 && !bright(rest[0], kLoneBeamShare))) return {};
    return fmt::format("in scattered beams: bright in {} that do not adjoin the strongest", rest.size());
  }

  // The mean is taken before cancelling, so it still has what all beams shared.
  std::string in_mean() const {
    if (!field_.cancels() || sightings_[field_.mean()].kind == Kind::covered) return {};
    double sky = 0;
    double live = 0;
    std::vector<double> distant;
    for (const Index beam : field_.references) {
      if (sightings_[beam].kind == Kind::unknown) continue;
      ++live;
      if (beam == centre_ || field_.neighbours(beam, centre_)) {
        sky += std::max(0.0, snr(beam));
      } else {
        distant.push_back(std::max(0.0, snr(beam)));
      }
    }
    std::ranges::sort(distant, std::greater{});
    for (Index i = 0; i < std::ssize(distant); ++i) {
      const bool may_be_sky = i + 1 < field_.max_beams && (distant[i] >= least_ || !field_.placed(centre_));
      sky += std::max(may_be_sky ? distant[i] : 0, centre_ == found_in_ ? background() : 0);
    }
    const double mean = snr(field_.mean());
    if (live == 0 || mean < kMeanExcess * sky / std::sqrt(live) + least_) return {};
    return fmt::format("spread over the beams: S/N {:.1f} in their mean", mean);
  }

  // About what a compact source in the references takes out of the beams that they predict.
  double leak() const {
    constexpr Index kCompactBeams = 3;
    double sum = 0;
    Index lit = 0;
    for (const Index beam : field_.references) {
      sum += snr(beam) >= least_ ? snr(beam) : 0;
      lit += snr(beam) >= least_ ? 1 : 0;
    }
    return lit > kCompactBeams ? 0 : sum / static_cast<double>(std::ssize(field_.references) - lit);
  }

  // Interference with other gains than the canceller learnt is left too high in some beams and too low in
  // others.
  std::string left_over() const {
    constexpr double kLeastDip = 3.5;
    if (!field_.cancels() || far_.size() < 4 ||
        std::ranges::none_of(far_, [&](Index beam) { return snr(beam) < -kLeastDip; }))
      return {};
    std::vector<double> snrs(far_.size());
    std::ranges::transform(far_, snrs.begin(), [&](Index beam) { return snr(beam); });
    const auto at = [&](std::size_t rank) {
      std::ranges::nth_element(snrs, snrs.begin() + static_cast<Index>(rank));
      return snrs[rank];
    };
    const double low = at(snrs.size() / 10);
    const bool uneven = std::min(0.0, at((snrs.size() - 1) / 2)) - low >
                        std::max({kLeastDip, kUnevenShare * best_, leak() + kLeastDip - 1});
    // Far sidelobes would have been cancelled too.
    const Index lit = 1 + std::ranges::count_if(far_, [&](Index beam) { return bright(beam, 0); });
    if (!uneven && (low > -least_ || lit <= field_.max_beams)) return {};
    return fmt::format("left by the canceller: other beams fall to S/N {:.1f}", low);
  }

  const BeamField& field_;
  std::span<const Sighting> sightings_;
  Index found_in_;
  double redness_;
  double least_;
  Index centre_ = -1;  // the strongest coherent beam
  double best_ = 0;
  std::vector<Index> far_;  // the others that were measured, less its neighbours
};

}  // namespace

double sighting_snr(const BeamField& field) {
  return std::max(4.0, std::sqrt(2 * std::log(field.count)) + 1.5);
}

Sighting Sighting::of_sum(const BeamField& field, double snr, double valid_share) {
  if (valid_share < kLeastSummed && snr < sighting_snr(field)) return {};
  return {Kind::summed, snr};
}

Coincidence::Coincidence(const BeamField& field, std::span<const Sighting> sightings, Index found_in,
                         double redness)
    : beam(found_in == field.mean() ? kBeamMean : found_in) {
  const double least = sighting_snr(field);
  for (Index other = 0; other < field.count; ++other) {
    const auto [kind, snr, shared_snr] = sightings[other];
    if (kind == Kind::fitted || shared_snr >= least) beams.push_back({other, snr});
    redundant = redundant || (beam == kBeamMean && kind == Kind::covered);
  }
  if (!field.measures) return;
  reason = Jury(field, sightings, found_in, redness).veto();
  vetoed = !reason.empty();
  if (!vetoed) reason = fmt::format("in {} of {} beams", beams.size(), field.count);
}

void Coincidence::mark(Candidate& candidate) const {
  candidate.beam = beam;
  candidate.beams = beams;
  if (reason.empty() || candidate.verdict == Verdict::rfi) return;
  if (vetoed) return candidate.veto(Reason::other_beams, reason);
  candidate.reason += "; " + reason;
}

}  // namespace beamsift
