#include "pipeline/sift/pulse_sifter.hpp"

#include <fmt/core.h>

#include <tuple>

namespace beamsift {

double PulseSifter::likeness(const Burst& burst, const Pulse& pulse) const {
  constexpr double kSame = 0.4;
  // Beams see different parts of a burst's spectrum, so only the tracks are compared.
  PulseTrack a = burst.strongest.track;
  PulseTrack b = pulse.track;
  const auto over = [&](Range channels) {
    a.channels = b.channels = channels;
    return coupling(plan_.dispersion, a, b);
  };
  const double shared = std::max(over(burst.strongest.track.channels), over(pulse.track.channels));
  return shared > kSame && std::ranges::count(burst.beams, pulse.beam, &BeamSnr::beam) == 0 ? shared : 0;
}

Candidate PulseSifter::describe(Burst burst) const {
  const Header& header = plan_.header;
  const Pulse& pulse = burst.strongest;
  const PulseTrack& track = pulse.track;
  const auto mhz = [&](double channel) { return header.frequency_mhz(header.reordered(channel)); };
  std::ranges::sort(burst.beams, {}, &BeamSnr::beam);
  Candidate line{.kind = SignalKind::pulse,
                 .name = fmt::format("t{}b{}s{}c{}", std::llround(track.time), pulse.beam,
                                     std::llround(track.sweep), track.channels.begin),
                 .reason = at_dm_limit(plan_, track) ? "dispersed, perhaps beyond the DM limit" : "dispersed",
                 .snr = pulse.snr,
                 .beam = pulse.beam,
                 .beams = std::move(burst.beams),
                 .time_s = track.time * header.spectrum_s,
                 .frequency_mhz = mhz(static_cast<double>(header.channels - 1)),
                 .dm = plan_.dispersion.dm_of(track.sweep),
                 .width_s = track.width * header.spectrum_s,
                 .band_low_mhz = mhz(static_cast<double>(track.channels.begin) - 0.5),
                 .band_high_mhz = mhz(static_cast<double>(track.channels.end) - 0.5),
                 .valid_fraction = pulse.valid_fraction};
  if (pulse.shape == PulseShape::narrowband) {
    line.reason = "narrowband: a few channels hold its power";
  } else if (line.dm < plan_.settings.rfi_dm) {
    line.reason = fmt::format("low DM: under {}", plan_.settings.rfi_dm);
  } else if (pulse.shape == PulseShape::undispersed) {
    line.reason = "low DM: DM 0 fits as well";
  } else {
    return line;
  }
  line.verdict = Verdict::rfi;
  return line;
}

std::vector<Candidate> PulseSifter::add(SpanPulses news) {
  std::ranges::sort(news.found, {},
                    [](const Pulse& pulse) { return std::tuple(-pulse.snr, pulse.beam, pulse.track.time); });
  for (const Pulse& pulse : news.found) {
    const auto alike = [&](const Burst& burst) { return likeness(burst, pulse); };
    auto burst = plan_.beams > 1 ? std::ranges::max_element(open_, {}, alike) : open_.end();
    if (burst == open_.end() || alike(*burst) == 0) burst = open_.insert(open_.end(), {pulse, {}});
    burst->beams.push_back({pulse.beam, pulse.snr});
    if (pulse.snr > burst->strongest.snr) burst->strongest = pulse;
  }

  std::vector<Candidate> lines;
  const double longest_hold = 2 + plan_.max_fit_sweep / plan_.span;
  std::vector<Burst> held;
  for (Burst& burst : open_) {
    const bool awaited =
        std::ranges::any_of(news.waiting, [&](const Pulse& seed) { return likeness(burst, seed) > 0; });
    if (awaited && static_cast<double>(++burst.spans_held) < longest_hold) {
      held.push_back(std::move(burst));
    } else {
      lines.push_back(describe(std::move(burst)));
    }
  }
  open_ = std::move(held);
  std::ranges::stable_sort(lines, {}, &Candidate::time_s);
  return lines;
}

}  // namespace beamsift
