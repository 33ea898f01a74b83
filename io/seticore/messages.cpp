#include "io/seticore/messages.hpp"

#include <capnp/message.h>
#include <capnp/serialize.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <bit>

#include "io/products/group_turns.hpp"
#include "io/voltage/raw_header.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"
#include "pipeline/cutout/excerpt.hpp"
#include "pipeline/drift/fields.hpp"
#include "pipeline/voltage/host_beams.hpp"
#include "stamp.capnp.h"

namespace beamsift::io {
namespace {

// The channels on each side of a track, as seticore has them.
constexpr double kHitMargin = 40;
constexpr double kStampMargin = 30;
// A stamp costs the FFTs of all antennas in a whole coarse channel, and at MeerKAT takes 28 MB for a steady
// tone and 900 MB at 10 Hz/s. So an observation gets only its strongest, and none that is larger than this.
// Both limits are judgements.
constexpr std::size_t kMostStamps = 16;
constexpr Index kMostStampBytes = 1024 * kMebibyte;

std::int32_t as_int32(Index value) { return static_cast<std::int32_t>(value); }

// The tone's window in data with that header, and the channels that it crosses with a margin on each side.
Cut cut_along(const Candidate& candidate, const Header& header, double margin) {
  const ToneValues& tone = tone_of(candidate);
  const double drifted_hz = tone.drift_hz_s * (tone.duration_s - header.spectrum_s);
  const double beside_hz = margin * header.channel_hz() + tone.width_hz / 2;
  return cut_between(candidate.frequency_mhz + 1e-6 * (std::min(0.0, drifted_hz) - beside_hz),
                     candidate.frequency_mhz + 1e-6 * (std::max(0.0, drifted_hz) + beside_hz),
                     seconds_into(header, candidate.mjd) - header.spectrum_s / 2, tone.duration_s, header);
}

Index coarse_size_of(const LoggedObservation& observation) {
  return observation.coarse_size > 0 ? observation.coarse_size : observation.header.channels;
}

// `times` has the start, the length and the number of the spectra that the signal refers to.
void describe_signal(const LoggedObservation& observation, const Candidate& candidate, const Header& times,
                     seticore::Signal::Builder signal) {
  const Header& header = observation.header;
  const double drift_hz_s = tone_of(candidate).drift_hz_s;
  const double mhz = candidate.frequency_mhz +
                     1e-6 * drift_hz_s * (times.spectrum_s / 2 - seconds_into(times, candidate.mjd));
  const Index channel = std::clamp<Index>(std::llround(header.channel_at(mhz)), 0, header.channels - 1);
  const auto padded = static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(times.spectra)));
  const bool has_number =
      header.from_voltages()
          ? header.antennas == 1 || candidate.beam != observation.beams.back()
          : observation.beams.size() > 1 && candidate.beam != observation.settings.beams.incoherent;
  signal.setFrequency(mhz);
  signal.setIndex(as_int32(channel % coarse_size_of(observation)));
  signal.setDriftSteps(
      as_int32(std::llround(1e-6 * drift_hz_s * (padded - 1) * times.spectrum_s / header.channel_step_mhz)));
  signal.setDriftRate(drift_hz_s);
  signal.setSnr(static_cast<float>(candidate.snr));
  signal.setCoarseChannel(as_int32(channel / coarse_size_of(observation)));
  signal.setBeam(has_number ? as_int32(candidate.beam) : -1);
  signal.setNumTimesteps(as_int32(times.spectra));
}

// The header of a tone's window, with no channels.
Header window_header(const LoggedObservation& observation, const Candidate& candidate) {
  const double spectrum_s = observation.header.spectrum_s;
  return {.start_mjd = candidate.mjd - spectrum_s / 2 / kDaySeconds,
          .spectrum_s = spectrum_s,
          .first_channel_mhz = candidate.frequency_mhz,
          .spectra = std::llround(tone_of(candidate).duration_s / spectrum_s)};
}

void send_message(capnp::MessageBuilder& message, const SeticoreExport::Write& write) {
  const kj::Array<capnp::word> words = capnp::messageToFlatArray(message);
  write({words.asChars().begin(), words.asChars().size()});
}

// Without samples, the hit's filterbank has no channels.
void write_hit(const LoggedObservation& observation, const Candidate& candidate, const Excerpt* samples,
               const SeticoreExport::Write& write) {
  const Header header = samples != nullptr ? samples->header : window_header(observation, candidate);
  capnp::MallocMessageBuilder message;
  seticore::Hit::Builder hit = message.initRoot<seticore::Hit>();
  seticore::Signal::Builder signal = hit.initSignal();
  describe_signal(observation, candidate, header, signal);
  seticore::Filterbank::Builder filterbank = hit.initFilterbank();
  filterbank.setSourceName(candidate.source);
  filterbank.setFch1(header.first_channel_mhz);
  filterbank.setFoff(observation.header.channel_step_mhz);
  filterbank.setTstart(header.start_mjd);
  filterbank.setTsamp(header.spectrum_s);
  filterbank.setRa(std::isnan(candidate.ra_deg) ? 0 : candidate.ra_deg / 15);
  filterbank.setDec(std::isnan(candidate.dec_deg) ? 0 : candidate.dec_deg);
  filterbank.setTelescopeId(as_int32(observation.header.telescope_id.value_or(-1)));
  filterbank.setNumTimesteps(as_int32(header.spectra));
  filterbank.setNumChannels(as_int32(header.channels));
  filterbank.setCoarseChannel(signal.getCoarseChannel());
  filterbank.setStartChannel(as_int32(std::llround(observation.header.channel_at(header.first_channel_mhz)) -
                                      signal.getCoarseChannel() * coarse_size_of(observation)));
  filterbank.setBeam(signal.getBeam());
  if (samples != nullptr) filterbank.setData(kj::arrayPtr(samples->samples.data(), samples->samples.size()));
  send_message(message, write);
}

// A stamp lies within one coarse channel, which is the one that its signal starts in.
void write_stamp(const LoggedObservation& observation, const Candidate& candidate,
                 const HostChanneliser& channeliser, const SeticoreExport::Write& write, ThreadPool& pool) {
  const Beamforming& forming = *channeliser.forming;
  const Header& header = forming.header;
  const VoltageHeader& recording = forming.recording;
  capnp::MallocMessageBuilder message;
  seticore::Stamp::Builder stamp = message.initRoot<seticore::Stamp>();
  describe_signal(observation, candidate, window_header(observation, candidate), stamp.initSignal());
  const Index coarse =
      std::clamp<Index>(std::llround(header.channel_at(candidate.frequency_mhz)), 0, header.channels - 1) /
      forming.fft_size;
  const Region region = cut_along(candidate, header, kStampMargin).region;
  const Range fine = region.channels.shifted(-coarse * forming.fft_size).within({0, forming.fft_size});
  const Range ffts = region.spectra.scaled(forming.integrate);
  const Index inputs = recording.polarisations * recording.antennas;
  const Index count = ffts.size() * fine.size() * inputs;
  if (count * Index{sizeof(Complex)} > kMostStampBytes)
    throw InputError("its stamp would be past the limit of 1 GiB");

  stamp.setSourceName(as_logged(header.source));
  stamp.setRa(header.ra_deg.value_or(0) / 15);
  stamp.setDec(header.dec_deg.value_or(0));
  stamp.setFch1(header.frequency_mhz(static_cast<double>(coarse * forming.fft_size + fine.begin)));
  stamp.setFoff(header.channel_step_mhz);
  stamp.setTstart((header.start_mjd - kUnixEpochMjd) * kDaySeconds +
                  static_cast<double>(region.spectra.begin) * header.spectrum_s);
  stamp.setTsamp(header.spectrum_s / static_cast<double>(forming.integrate));
  stamp.setTelescopeId(as_int32(header.telescope_id.value_or(-1)));
  stamp.setNumTimesteps(as_int32(ffts.size()));
  stamp.setNumChannels(as_int32(fine.size()));
  stamp.setNumPolarizations(as_int32(recording.polarisations));
  stamp.setNumAntennas(as_int32(recording.antennas));
  stamp.setSeticoreVersion("beamsift " BEAMSIFT_VERSION);
  stamp.setCoarseChannel(as_int32(coarse));
  stamp.setFftSize(as_int32(forming.fft_size));
  stamp.setStartChannel(as_int32(fine.begin));
  stamp.setSchan(as_int32(recording.first_channel));
  stamp.setObsid(as_logged(recording.obsid));
  capnp::List<float>::Builder data = stamp.initData(2 * count);
  const auto keep = [&](Index fft, Index polarisation, Index antenna, const Complex* bins) {
    for (Index i = 0; i < fine.size(); ++i) {
      const Complex voltage = bins[bin_of(as_int32(fine.begin + i), as_int32(forming.fft_size))];
      const Index place =
          ((fft - ffts.begin) * fine.size() + i) * inputs + polarisation * recording.antennas + antenna;
      data.set(2 * place, voltage.re);
      data.set(2 * place + 1, voltage.im);
    }
  };
  if (!channeliser.transform(coarse, ffts, pool, keep)) throw InputError("its voltages could not be read");
  send_message(message, write);
}

// Each group's strongest comes before any group's second.
std::vector<const Candidate*> tones_to_stamp(const LoggedObservation& observation,
                                             const std::vector<Candidate>& tones) {
  std::multimap<double, const Candidate*, std::greater<>> ranked;
  GroupTurns turns;
  for (const Candidate& tone : tones) ranked.emplace(turns.priority(tone), &tone);
  std::vector<const Candidate*> chosen;
  for (auto next = ranked.begin(); next != ranked.end() && chosen.size() < kMostStamps; ++next)
    chosen.push_back(next->second);
  if (chosen.size() < tones.size())
    spdlog::info("observation {}: the strongest {} of {} tones get a stamp", observation.id, chosen.size(),
                 tones.size());
  return chosen;
}

}  // namespace

bool suits_seticore_format(const LoggedObservation& observation, std::string_view format) {
  return observation.kind->name == "drift" && (format == "hits" || observation.header.from_voltages());
}

Index SeticoreExport::write_to(const Write& write, ThreadPool& pool) const {
  Index lacking = 0;
  const auto attempt = [&](const Candidate& tone, const char* outcome,
                           const std::function<void(Source&)>& use) {
    try {
      use(*samples_of(tone));
    } catch (const InputError& error) {
      spdlog::warn("{} {}: {}", tone.id, outcome, error.what());
      ++lacking;
    }
  };
  if (format == "stamps") {
    for (const Candidate* tone : tones_to_stamp(observation, tones)) {
      attempt(*tone, "gets no stamp", [&](Source& beam) {
        write_stamp(observation, *tone, *dynamic_cast<FormedBeam&>(beam).channeliser, write, pool);
      });
    }
    return lacking;
  }
  for (const Candidate& tone : tones) {
    std::optional<Excerpt> samples;
    attempt(tone, "is a hit without samples",
            [&](Source& source) { samples.emplace(source, cut_along(tone, source.header(), kHitMargin)); });
    write_hit(observation, tone, samples && !samples->samples.empty() ? &*samples : nullptr, write);
  }
  return lacking;
}

std::filesystem::path SeticoreExport::path_in(const std::filesystem::path& folder) const {
  const std::vector<std::filesystem::path> files = observation.files_of(0);
  const std::filesystem::path stem =
      files.empty() ? "stream" : raw_stem(files.front()).value_or(files.front().stem()).filename();
  return folder / file_name_for(observation.id) / (stem.string() + '.' + format);
}

Index SeticoreExport::save(const std::filesystem::path& folder, ThreadPool& pool) const {
  const std::filesystem::path path = path_in(folder);
  std::filesystem::create_directories(path.parent_path());
  const std::filesystem::path partial = path.string() + ".part";
  File file(partial, O_WRONLY | O_CREAT | O_TRUNC);
  const Index lacking = write_to([&](std::string_view bytes) { file.write(bytes); }, pool);
  std::filesystem::rename(partial, path);
  return lacking;
}

}  // namespace beamsift::io
