#include "io/sources/joined_source.hpp"

#include <fmt/core.h>

#include "io/sources/overruling.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/spliced.hpp"

namespace beamsift {
namespace {

// The longest break between joined files. A longer one is taken to be another observation, since searching
// the empty time could take hours. The value is a judgement.
constexpr double kMaxBreakS = 3600;
// A double holds a Modified Julian Date to 0.6 microseconds, and this covers the difference of two such
// dates.
constexpr double kDateRoundingS = 2e-6;
// The share of a spectrum or a channel by which a recording may be off the grid without a caution. The value
// is a judgement.
constexpr double kGridSlack = 0.1;
// continues() lets a DADA file start up to a spectrum late. A break of this many spectra or more still counts
// as a gap. The value is a judgement, between the half spectrum of rounding and one whole spectrum.
constexpr double kLeastGapSpectra = 0.75;

double seconds_apart(const Header& first, const Header& next) {
  return (next.start_mjd - first.start_mjd) * kDaySeconds;
}

// A telescope either tracks its target, or stands still, so that its right ascension grows at the sidereal
// rate.
bool same_pointing(const Header& first, const Header& next) {
  // How far the positions in two headers may differ: 36 arcseconds. The value is a judgement.
  constexpr double kTrackingDeg = 0.01;
  constexpr double kSkyDegPerS = 360 / 86164.1;
  const auto near = [](double deg) { return std::abs(std::remainder(deg, 360)) <= kTrackingDeg; };
  const double ra_deg = next.ra_deg.value_or(0) - first.ra_deg.value_or(0);
  return near(next.dec_deg.value_or(0) - first.dec_deg.value_or(0)) &&
         (near(ra_deg) || near(ra_deg - kSkyDegPerS * seconds_apart(first, next)));
}

// Appends `more` to `gaps`, shifted by that many spectra and channels.
void append_moved(std::vector<Gap>& gaps, std::vector<Gap> more, Index spectra, Index channels) {
  for (Gap& gap : more) {
    gap.region = {gap.region.spectra.shifted(spectra), gap.region.channels.shifted(channels)};
    gaps.push_back(std::move(gap));
  }
}

}  // namespace

bool continues(const Header& first, const Header& next) {
  // Some writers round their start times to a millisecond. That is allowed for, up to half a spectrum.
  constexpr double kStartRoundingS = 1e-3;
  const double slack =
      std::clamp(kStartRoundingS / first.spectrum_s, kGridSlack, 0.5) + kDateRoundingS / first.spectrum_s;
  const double skipped = seconds_apart(first, next) / first.spectrum_s - static_cast<double>(first.spectra);
  // DADA files may be cut inside a spectrum, which then counts for neither.
  const double shared = first.format == "dada" ? 1 : 0;
  if (skipped < -slack || skipped > shared + slack || first.source != next.source ||
      first.beam_number != next.beam_number || first.bits != next.bits ||
      first.polarisations != next.polarisations || first.reference_dm != next.reference_dm ||
      !same_pointing(first, next))
    return false;
  try {
    require_same_samples(first, next);
  } catch (const InputError&) {
    return false;
  }
  return true;
}

JoinedSource::JoinedSource(std::shared_ptr<Source> first) : header_(first->header()) {
  bands_.push_back({{0, header_.channels}, {{std::move(first), 0, nullptr, false}}});
}

JoinedSource::Band& JoinedSource::band_at(Range channels) {
  Index stored = channels.size();
  for (Band& band : bands_) {
    if (band.channels == channels) return band;
    if (band.channels.overlaps(channels))
      throw InputError("its band overlaps another file's, and is not the same");
    stored += band.channels.size();
  }
  const Range whole = channels.hull({0, header_.channels});
  if (whole.size() > kMostGridPerStored * stored)
    throw InputError("its band is too far from the other files'");
  header_.first_channel_mhz = header_.frequency_mhz(static_cast<double>(whole.begin));
  header_.channels = whole.size();
  const auto place = std::ranges::partition_point(
      bands_, [&](const Band& band) { return band.channels.begin < channels.begin; });
  Band& added = *bands_.insert(place, Band{channels, {}});
  for (Band& band : bands_) band.channels = band.channels.shifted(-whole.begin);
  return added;
}

void JoinedSource::find_absent_channels() {
  header_.absent_channels.clear();
  Index covered = 0;
  for (const Band& band : bands_) {
    if (covered < band.channels.begin) header_.absent_channels.push_back({covered, band.channels.begin});
    for (const Range& hole : band.parts.front().source->header().absent_channels)
      header_.absent_channels.push_back(hole.shifted(band.channels.begin));
    covered = band.channels.end;
  }
}

std::string JoinedSource::add(std::shared_ptr<Source> next) {
  const Header& own = next->header();
  Header expected = header_;
  expected.first_channel_mhz = own.first_channel_mhz;
  expected.channels = own.channels;
  expected.absent_channels = own.absent_channels;
  require_same_samples(expected, own);

  constexpr auto kFarthest = static_cast<double>(kMaxChannels);
  const double channel = std::clamp(header_.channel_at(own.first_channel_mhz), -kFarthest, kFarthest);
  const double spectrum = seconds_apart(header_, own) / header_.spectrum_s;
  const double slack = kDateRoundingS / header_.spectrum_s;
  if (const double break_s = seconds_apart(header_, own) - header_.duration_s(); break_s > kMaxBreakS) {
    throw InputError(
        fmt::format("it starts {:.6g} s after the end of the file before it, past the limit of {} s", break_s,
                    kMaxBreakS));
  }
  Band& band = band_at(Range{0, own.channels}.shifted(std::llround(channel)));
  const PlacedSource* before = band.parts.empty() ? nullptr : &band.parts.back();
  const bool abuts = before != nullptr && continues(before->source->header(), own) &&
                     seconds_apart(before->source->header(), own) - before->source->header().duration_s() <
                         kLeastGapSpectra * own.spectrum_s;
  const double overlap = before != nullptr ? static_cast<double>(before->end()) - spectrum : 0;
  // An overlap of up to half a spectrum vanishes when the start is rounded to the grid.
  if (overlap > 0.5 + slack && !abuts) {
    throw InputError(
        fmt::format("it starts {:.6g} s before the end of the file before it", overlap * header_.spectrum_s));
  }
  if (!band.parts.empty() && band.parts.front().source->header().absent_channels != own.absent_channels)
    throw InputError("its channel table has other holes than the file before it");

  band.parts.emplace_back(std::move(next), std::llround(spectrum), before, abuts);
  header_.spectra = std::max(header_.spectra, band.parts.back().end());
  find_absent_channels();
  if (const double off = spectrum - static_cast<double>(band.parts.back().first);
      std::abs(off) > kGridSlack + slack && !abuts)
    return fmt::format("it starts {:.2g} of a spectrum out of step with the first file, and is moved by that",
                       off);
  if (const double off = channel - std::round(channel); std::abs(off) > kGridSlack)
    return fmt::format(
        "its band is {:.2g} of a channel out of step with the first file's, and is moved by that", off);
  if (own.coherent_dm != header_.coherent_dm)
    return fmt::format("it was coherently dedispersed at DM {}, but is searched with the first file's {}",
                       own.coherent_dm, header_.coherent_dm);
  return {};
}

void JoinedSource::overrule(const HeaderSettings& settings) { beamsift::overrule(header_, settings); }

std::vector<Gap> JoinedSource::read(Region region, Rows out, ThreadPool& pool) {
  blank_absent_channels(header_, region, out);
  std::vector<Gap> gaps;
  for (const Band& band : bands_) {
    const Range channels = region.channels.within(band.channels);
    if (channels.empty()) continue;
    const Index skipped_bytes = (channels.begin - region.channels.begin) * sample_bytes(header_.sample_type);
    append_moved(gaps,
                 read_placed(band.parts, {region.spectra, channels.shifted(-band.channels.begin)},
                             {out.data + skipped_bytes, out.pitch_bytes}, pool),
                 0, band.channels.begin);
  }
  return gaps;
}

// Only the recordings that reach the end count. What an earlier recording lost at its end lies in a gap, or
// the next recording has it.
std::vector<Gap> JoinedSource::lost_end() const {
  std::vector<Gap> gaps;
  for (const auto& [channels, parts] : bands_) {
    if (parts.back().end() == header_.spectra)
      append_moved(gaps, parts.back().source->lost_end(), parts.back().first, channels.begin);
  }
  return gaps;
}

}  // namespace beamsift
