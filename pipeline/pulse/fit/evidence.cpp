#include "pipeline/pulse/fit/evidence.hpp"

#include <numbers>

#include "pipeline/pulse/fit/chirp.hpp"
#include "pipeline/pulse/fit/packets.hpp"

namespace beamsift {
namespace {

// The costs. A model that picks the best of N independent places gains about 2 ln N on noise alone, and a
// model that is N times rarer than another should pay as much. The values are judgements along those lines,
// and tests/cli/burst_population.py checks the outcome.
//
// The sky pays this against an undispersed pulse, which passes it by chance once in 250 times.
constexpr double kDispersionCost = 7;
// It pays this for each factor of e in the sweep, counted in widths. The longer the sweep, the less of it one
// packet covers, and the more the rest may be a peak of the noise that meets that packet. The cost stops at
// what the best of 10^5 such tracks gains, and at what the packet has over its own cost.
constexpr double kSweepCost = 7;
constexpr double kMostSweepCost = 25;
// It pays this for each factor of e by which the lit band is under kNarrowBand of its frequency, or under an
// eighth of the receiver's band if that is less.
constexpr double kNarrowCost = 10;
constexpr double kNarrowBand = 0.04;
// It pays this for each factor of e in the number of like blips that the beam has had lately.
constexpr double kRecurrenceCost = 4;
constexpr Index kMostRecurrences = 64;
// In under a quarter of the band, those two costs grow by their own size for each kBrightScore of S/N
// squared. Bright interference differs enough in shape from channel to channel to favour some slope.
constexpr double kBrightScore = 400;
// Each packet after the first pays this for its own time, width, amplitude and edge.
constexpr double kPacketCost = 16;
constexpr Index kMostPackets = 3;
// A chirp pays this, and a share of the S/N squared. Over a narrow band it differs from dispersion by less
// than a burst's own structure can bend the sweep, and that misfit grows with the burst's brightness.
constexpr double kChirpCost = 9;
constexpr double kChirpShare = 0.05;
// A step in the spectrum pays this inside the fit's band, and a lit run pays more outside it, where it is the
// best of a hundred places.
constexpr double kStepCost = 12;
constexpr double kIslandCost = 25;

// A pulse is called narrowband if it lights under this share of the channels. This only chooses the words.
constexpr double kFewChannels = 0.05;

// The spectrum is measured in this many pieces of the whole band, and in finer ones around the fit's band.
constexpr Index kSpectrumPieces = 128;
constexpr Index kOwnPieces = 16;
// The waterfall has about this many pieces, and reaches this many widths to either side.
constexpr double kWaterfallPieces = 24;
constexpr double kWaterfallWidths = 7;

// The pulse's level in each piece of its spectrum: the best division into dark runs, and runs of equal level.
std::vector<double> levels_of(const PulseSpectrum& spectrum, Range own, double variance) {
  const Index count = std::ssize(spectrum.boxes);
  std::vector<Series::Box> totals(count + 1);
  for (Index i = 0; i < count; ++i) totals[i + 1] = totals[i] + spectrum.boxes[i];
  // The best score of the pieces before each end, and where its last run starts if that is lit.
  std::vector<double> scores(count + 1);
  std::vector<Index> starts(count + 1, -1);
  for (Index end = 1; end <= count; ++end) {
    scores[end] = scores[end - 1];
    for (Index start = 0; start < end; ++start) {
      const Series::Box run = totals[end] - totals[start];
      // Most runs lose even at the lower cost, which is seen without a division.
      if (run.sum * std::abs(run.sum) < (scores[end] - scores[start] + kStepCost * variance) * run.count)
        continue;
      const double cost = spectrum.channels({start, end}).overlaps(own) ? kStepCost : kIslandCost;
      const double score = scores[start] + run.power() - cost * variance;
      if (score <= scores[end]) continue;
      scores[end] = score;
      starts[end] = start;
    }
  }
  // A run outside the fit's band that is brighter than the fit was refused for its noise, so it is not the
  // pulse.
  Series::Box fitted;
  for (Index i = 0; i < count; ++i)
    fitted = fitted + (own.contains(spectrum.edges[i]) ? spectrum.boxes[i] : Series::Box{});
  std::vector<double> levels(count);
  for (Index end = count; end > 0; end = starts[end] < 0 ? end - 1 : starts[end]) {
    if (starts[end] < 0) continue;
    const Series::Box run = totals[end] - totals[starts[end]];
    if (!spectrum.channels({starts[end], end}).overlaps(own) && run.power() > fitted.power()) continue;
    std::fill(levels.begin() + starts[end], levels.begin() + end, run.sum / run.count);
  }
  return levels;
}

// Divides the lit parts of the band into pieces of about equal S/N. So even a few lit channels are resolved,
// and dark ones add no noise.
std::vector<LitPiece> lit_pieces(const PulseSpectrum& spectrum, const PulseFit& fit) {
  const PulseTrack& track = fit.pulse.track;
  const std::vector<double> levels = levels_of(spectrum, track.channels, fit.noise.variance(track.width));
  const Index count = std::ssize(levels);
  double total = 0;
  for (Index i = 0; i < count; ++i) total += levels[i] * levels[i] * spectrum.boxes[i].count;
  std::vector<LitPiece> pieces;
  Series::Box model;
  for (Index first = 0, i = 0; i < count; ++i) {
    model = model + Series::Box{levels[i] * spectrum.boxes[i].count, spectrum.boxes[i].count};
    // A piece takes in no step of more than a factor of two.
    const bool ends = i + 1 == count || 2 * levels[i] <= levels[i + 1] || 2 * levels[i + 1] <= levels[i];
    if (!ends && model.power() < total / kWaterfallPieces) continue;
    // What is left before such a step is dropped if it is under a tenth of a piece.
    if (10 * kWaterfallPieces * model.power() > total)
      pieces.push_back({spectrum.channels({first, i + 1}), model.sum / model.count});
    first = i + 1;
    model = {};
  }
  if (pieces.empty()) pieces.push_back({track.channels, 1});
  return pieces;
}

// Lowers the weight of each piece that is noisy away from the pulse, as a radar's channels are. `width` is
// the pulse's, in samples.
void weigh_by_noise(Waterfall& waterfall, double width) {
  // What is this many widths from the track is not the pulse. The 20 to 60 samples beyond that give a
  // variance to 30% or better, so only a variance of over twice the band's is believed.
  constexpr double kOwnWidths = 3;
  constexpr double kSureExcess = 2;
  for (LitPiece& piece : waterfall.pieces) {
    const double middle = static_cast<double>(piece.samples.size() - 1) / 2;
    double squares = 0;
    double expected = 0;
    for (double time = 0; const auto& [sum, count] : piece.samples) {
      if (std::abs(time++ - middle) < kOwnWidths * width) continue;
      squares += sum * sum;
      expected += count;
    }
    if (squares <= kSureExcess * expected) continue;
    for (Series::Box& sample : piece.samples)
      sample = {sample.sum * expected / squares, sample.count * expected / squares};
  }
}

// The comparison of the models on one waterfall.
class Contest {
 public:
  Contest(const PulsePlan& plan, const Waterfall& waterfall, Pulse& pulse)
      : plan_(plan), waterfall_(waterfall), pulse_(pulse), pieces_(waterfall.pieces) {
    const PulseTrack& track = pulse.track;
    const SweepFitter fitter = dispersed({0, std::ssize(pieces_)});
    sky_ =
        fitter.best({track.time / unit() - waterfall.first, track.delay / unit(), width() / kBoxcarSigmas});
    measure_arrival(fitter);
  }

  void judge(const Recurrence& recent) {
    const PacketTable table(pieces_, width());
    const double cost = sky_cost(table.within({0, std::ssize(pieces_)}), recent);
    pulse_.evidence = INFINITY;
    const auto meet = [this](Rival rival, double evidence) {
      if (evidence >= pulse_.evidence) return;
      pulse_.evidence = evidence;
      pulse_.rival = rival;
    };
    const bool few = lit_channels() < kFewChannels * static_cast<double>(plan_.header.channels);
    for (Index packets = 1; packets <= std::min(kMostPackets, std::ssize(pieces_)); ++packets) {
      const Rival rival = packets == 1 ? Rival::undispersed : Rival::packets;
      meet(few ? Rival::narrowband : rival, against_packets(table, packets) - cost);
    }
    if (curves()) meet(Rival::chirp, against_chirp());
  }

 private:
  double unit() const { return 1 << waterfall_.level; }
  Range channels_of(Range run) const {
    return pieces_[run.begin].channels.hull(pieces_[run.end - 1].channels);
  }
  double width() const { return pulse_.track.width / unit(); }

  template <class Lever>
  SweepFitter fitter_for(Range run, const Lever& lever) const {
    const auto own = pieces_.subspan(run.begin, run.size());
    std::vector<double> levers(own.size());
    std::ranges::transform(own, levers.begin(), lever, &LitPiece::channels);
    return {own, std::move(levers)};
  }
  SweepFitter dispersed(Range run) const {
    return fitter_for(run, [this](Range channels) { return plan_.dispersion.mean_share(channels); });
  }

  // How many whole channels of equal level would hold the pulse's S/N squared as closely as its own do.
  double lit_channels() const {
    double total = 0;
    double squares = 0;
    for (const LitPiece& piece : pieces_) {
      const double power = piece.amplitude * piece.amplitude;
      total += power * static_cast<double>(piece.channels.size());
      squares += power * power * static_cast<double>(piece.channels.size());
    }
    return pulse_.valid_fraction * total * total / squares;
  }

  // What the sky pays against packets, of which `brightest` is the best one.
  double sky_cost(const Packet& brightest, const Recurrence& recent) const {
    const Range lit = channels_of({0, std::ssize(pieces_)});
    const double sweep = pulse_.track.delay * plan_.dispersion.share_across(lit) / pulse_.track.width;
    const double middle_mhz = rising_mhz(plan_.header, static_cast<double>(lit.begin + lit.end - 1) / 2);
    const auto channels = static_cast<double>(plan_.header.channels);
    const double usual =
        std::min(kNarrowBand * middle_mhz * 1e6 / plan_.header.channel_hz(), channels / kEighths);
    Blip blip = blip_of(plan_.dispersion, pulse_.track);
    Index recurrences = recent.count(blip, kMostRecurrences);
    // The track may be a few packets of a kind that recurs.
    if (kMostPackets * brightest.sweep.score > sky_.score) {
      blip.channels = channels_of(brightest.pieces);
      recurrences = std::max(recurrences, recent.count(blip, kMostRecurrences));
    }
    const double rarity = kNarrowCost * std::log(std::max(1.0, usual / lit_channels())) +
                          kRecurrenceCost * std::log1p(static_cast<double>(recurrences));
    const double brightness = lit_channels() < channels / kQuarters ? sky_.score / kBrightScore : 0;
    return kDispersionCost +
           std::min({kMostSweepCost, kSweepCost * std::log1p(sweep),
                     std::max(0.0, brightest.sweep.score - kPacketCost)}) +
           rarity * (1 + brightness);
  }

  // A Gaussian's centre is known to sigma * sqrt(2) / (S/N). A sample limits that for a narrower one.
  void measure_arrival(const SweepFitter& fitter) {
    const double error =
        std::max(sky_.sigma, 0.5) * std::numbers::sqrt2 / std::sqrt(std::max(1.0, sky_.score)) * unit();
    const double delay = std::clamp(sky_.slope * unit(), 0.0, plan_.max_fit_delay);
    const double delay_error =
        error < fitter.spread() * plan_.max_fit_delay ? error / fitter.spread() : plan_.max_fit_delay;
    pulse_.arrival = {
        (waterfall_.first + sky_.time + sky_.slope * fitter.pivot()) * unit() - delay * fitter.pivot(), delay,
        std::hypot(error, delay_error * fitter.pivot()), delay_error};
  }

  // Each packet is compared with a dispersed pulse in its own run of pieces, which has as much freedom in
  // time and width. So a burst whose shape changes across the band loses nothing by that. A burst may also
  // cross a packet, so one run that is plainly dispersed is enough.
  double against_packets(const PacketTable& table, Index count) const {
    const std::vector<Range> runs = table.cut(count);
    const double cost = kPacketCost * static_cast<double>(count - 1);
    double rough = 0;
    for (const Range& run : runs) rough += table.within(run).sweep.score;
    if (rough < kWorthRefining * sky_.score) return sky_.score - rough + cost;
    double total = cost;
    double plainest = -std::numeric_limits<double>::infinity();
    for (const Range& run : runs) {
      const Packet& packet = table.within(run);
      const auto level = [](Range) { return 0.0; };
      const SweepFitter whole = fitter_for(run, level);
      const double undispersed = std::max(fitter_for(packet.pieces, level).with_slope(packet.sweep).score,
                                          packet.pieces == run ? 0 : whole.with_slope(packet.sweep).score);
      const double gain = (count == 1 ? sky_ : dispersed(run).with_slope(sky_)).score - undispersed;
      total += gain;
      plainest = std::max(plainest, gain);
      // A packet says nothing of the light on the track in other pieces.
      for (const Range rest : {Range{run.begin, packet.pieces.begin}, Range{packet.pieces.end, run.end}}) {
        if (!rest.empty()) plainest = std::max(plainest, dispersed(rest).score(sky_) - kPacketCost);
      }
    }
    return std::max(total, plainest);
  }

  // Whether the fit's track bends enough for a chirp to differ from it. A bend of this share of the width is
  // worth under 1% of S/N squared.
  bool curves() const {
    constexpr double kLeastBend = 0.1;
    const PulseTrack& track = pulse_.track;
    const Dispersion& dispersion = plan_.dispersion;
    const double ends =
        (dispersion.share(track.channels.begin) + dispersion.share(track.channels.end - 1)) / 2;
    // A parabola's mean lies two thirds of the way from its ends to its middle.
    return 1.5 * track.delay * (ends - dispersion.mean_share(track.channels)) > kLeastBend * track.width;
  }

  double against_chirp() const {
    const Sweep track{pulse_.track.time / unit() - waterfall_.first, 0,
                      std::min(sky_.sigma, width() / kBoxcarSigmas), sky_.score};
    return (1 + kChirpShare) * sky_.score - chirp_score(waterfall_, track) + kChirpCost;
  }

  const PulsePlan& plan_;
  const Waterfall& waterfall_;
  Pulse& pulse_;
  std::span<const LitPiece> pieces_;
  Sweep sky_;
};

}  // namespace

void weigh_evidence(PulseTrials& trials, PulseTrials::Fits fits, std::span<const Recurrence> recent) {
  const PulsePlan& plan = trials.plan();
  const std::vector<PulseSpectrum> spectra = trials.spectra(fits, kSpectrumPieces, kOwnPieces);
  std::vector<Waterfall> waterfalls(fits.size());
  trials.for_each(fits, [&](Index i) {
    Pulse& pulse = fits[i]->pulse;
    std::array<Series::Box, kProfilePieces> coarse;
    for (Index piece = 0; piece < std::ssize(spectra[i].boxes); ++piece) {
      const Index channel = spectra[i].edges[piece];
      Series::Box& box = coarse[((channel + 1) * kProfilePieces - 1) / plan.header.channels];
      if (pulse.track.channels.contains(channel)) box = box + spectra[i].boxes[piece];
    }
    std::ranges::transform(coarse, pulse.spectrum.begin(), &Series::Box::snr);
    waterfalls[i].pieces = lit_pieces(spectra[i], *fits[i]);
    add_flanks(waterfalls[i], plan.band());
  });
  trials.fill_waterfalls(fits, waterfalls, kWaterfallWidths);
  trials.for_each(fits, [&](Index i) {
    Pulse& pulse = fits[i]->pulse;
    weigh_by_noise(waterfalls[i], std::ldexp(pulse.track.width, -waterfalls[i].level));
    Contest(plan, waterfalls[i], pulse).judge(recent[pulse.beam]);
  });
}

}  // namespace beamsift
