#include "io/seticore/hits_folder.hpp"

#include <capnp/serialize.h>
#include <fcntl.h>
#include <kj/io.h>
#include <spdlog/spdlog.h>

#include <cstring>

#include "hit.capnp.h"
#include "io/formats/sigproc_writer.hpp"
#include "io/logs/log_files.hpp"
#include "io/logs/records.hpp"
#include "io/products/cutouts.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/thread_pool.hpp"
#include "pipeline/drift/fields.hpp"

namespace beamsift::io {
namespace {

// A hit's own samples.
class HitSamples final : public Source {
 public:
  HitSamples(Header header, capnp::List<float>::Reader data) : header_(std::move(header)), data_(data) {
    header_.source = "hit";
  }

  const Header& header() const override { return header_; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& /*pool*/) override {
    for (Index row = 0; row < region.spectra.size(); ++row) {
      const Index first = (region.spectra.begin + row) * header_.channels + region.channels.begin;
      for (Index i = 0; i < region.channels.size(); ++i)
        reinterpret_cast<float*>(out[row])[i] = data_[first + i];
    }
    return {};
  }

 private:
  Header header_;
  capnp::List<float>::Reader data_;
};

// The header of a hit's samples. Throws InputError if it describes none that could exist.
Header hit_header(seticore::Hit::Reader hit) {
  const seticore::Filterbank::Reader own = hit.getFilterbank();
  Header header{.format = "hits",
                .source = own.getSourceName(),
                .ra_deg = 15 * own.getRa(),
                .dec_deg = own.getDec(),
                .telescope_id = own.getTelescopeId(),
                .start_mjd = own.getTstart(),
                .spectrum_s = own.getTsamp(),
                .first_channel_mhz = own.getFch1(),
                .channel_step_mhz = own.getFoff(),
                .channels = std::max(own.getNumChannels(), 1),
                .spectra = std::max(own.getNumTimesteps(), 1)};
  // A hit need not have a filterbank. Its channels and spectra are then taken to be 1 Hz and 1 s.
  if (!hit.hasFilterbank()) {
    header = {.format = "hits",
              .spectrum_s = 1,
              .first_channel_mhz = hit.getSignal().getFrequency(),
              .channel_step_mhz = 1e-6,
              .channels = 1,
              .spectra = std::max(hit.getSignal().getNumTimesteps(), 1)};
  }
  validate(header);
  return header;
}

// The hits of one observation.
class HitGroup {
 public:
  explicit HitGroup(std::string id) : id_(std::move(id)) {}

  // Returns the hit's id in the log.
  std::string add(seticore::Signal::Reader signal, const Header& header) {
    if (!std::isfinite(signal.getFrequency() + signal.getDriftRate() + signal.getSnr()) ||
        signal.getBeam() >= kMaxBeams)
      throw InputError("its signal is impossible");
    Candidate& tone = tones_.emplace_back();
    tone.kind = find_search_kind("drift");
    tone.track_id = tone.id = fmt::format("h{}", tones_.size());
    tone.reason = "a hit of seticore's";
    if (signal.getDriftRate() == 0) tone.veto(Reason::zero_drift, "zero drift");
    tone.snr = signal.getSnr();
    tone.beam = std::max(signal.getBeam(), -1);
    tone.time_s = header.spectrum_s / 2;
    tone.frequency_mhz = signal.getFrequency();
    tone.as<ToneValues>() = {
        .drift_hz_s = signal.getDriftRate(),
        .width_hz = std::max(header.channel_hz(), std::abs(signal.getDriftRate()) * header.spectrum_s),
        .duration_s = header.duration_s(),
        .on_s = {0, header.duration_s()}};
    beams_.try_emplace(tone.beam, header);
    const auto [low, high] = std::minmax(
        {header.first_channel_mhz, header.frequency_mhz(static_cast<double>(header.channels - 1))});
    band_mhz_ = {std::min(band_mhz_.low, low), std::max(band_mhz_.high, high)};
    return id_ + '-' + tone.id;
  }

  // The beam without a number comes after those that have one.
  void log(const std::filesystem::path& file, File& candidates, File& observations) {
    if (tones_.empty()) return;
    if (auto unnumbered = beams_.extract(-1)) {
      unnumbered.key() = beams_.empty() ? 0 : beams_.rbegin()->first + 1;
      beams_.insert(std::move(unnumbered));
    }
    SearchSettings settings;
    settings.requested = {"drift"};
    Observation observation(std::vector(beams_.size(), file), {}, settings);
    observation.id = id_;
    for (auto& [number, header] : beams_) {
      header.first_channel_mhz = header.descending() ? band_mhz_.high : band_mhz_.low;
      header.channels = std::llround(
          std::min<double>(1e6 * (band_mhz_.high - band_mhz_.low) / header.channel_hz() + 1, kMaxChannels));
      observation.headers.emplace_back(header);
      observation.beam_numbers.push_back(number);
    }
    for (Candidate& tone : tones_) {
      tone.beam =
          tone.beam < 0 ? std::ssize(beams_) - 1 : std::distance(beams_.begin(), beams_.find(tone.beam));
      tone.beams = {{tone.beam, tone.snr}};
      label(tone, observation);
      candidates.write(to_line(candidate_record(tone)));
    }
    Json record = observation_record(observation, {});
    record.update({{"plan", {{"kind", "drift"}}}, {"candidates", tones_.size()}});
    observations.write(to_line(record));
  }

 private:
  std::string id_;
  std::vector<Candidate> tones_;
  std::map<Index, Header> beams_;  // by seticore's number
  Bounds band_mhz_{INFINITY, -INFINITY};
};

// Reads the next message into its group. Throws InputError if it is no hit.
void take_hit(kj::InputStream& in, std::map<std::string, HitGroup>& groups,
              const std::filesystem::path* cutouts) try {
  capnp::InputStreamMessageReader message(in);
  const seticore::Hit::Reader hit = message.getRoot<seticore::Hit>();
  // In a cadence's file, such a hit says that a scan did not have the signal.
  if (!hit.hasSignal() && hit.hasFilterbank()) return;
  if (!hit.hasSignal()) throw InputError("it is empty");
  const Header header = hit_header(hit);
  const capnp::List<float>::Reader data = hit.getFilterbank().getData();
  // A reader takes a message's parts only when it needs them. This shows whether they are all there.
  hit.totalSize();
  const std::string id =
      digest(fmt::format("hits {} {} {}", header.start_mjd, header.spectrum_s, header.channel_step_mhz));
  const std::string own = groups.try_emplace(id, id).first->second.add(hit.getSignal(), header);
  if (cutouts == nullptr || Index{data.size()} != header.spectra * header.channels) return;
  HitSamples samples(header, data);
  ThreadPool pool(1);
  std::filesystem::create_directories(cutout_path(*cutouts, own).parent_path());
  write_sigproc(cutout_path(*cutouts, own), samples, pool);
} catch (const kj::Exception&) {
  throw InputError("it is cut short, or is no Cap'n Proto message of a hit");
}

}  // namespace

HitsFolder::HitsFolder() {
  std::string name = std::filesystem::temp_directory_path() / "beamsift-hits-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
  directory_ = name;
}

HitsFolder::HitsFolder(const std::filesystem::path& file, bool with_samples) : HitsFolder() {
  if (std::filesystem::is_other(file)) throw InputError(file.string() + ": it is not a regular file");
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    throw InputError(fmt::format("{}: {}", file.string(), std::generic_category().message(errno)));
  kj::FdInputStream bytes{kj::AutoCloseFd(descriptor)};
  kj::BufferedInputStreamWrapper in(bytes);
  std::map<std::string, HitGroup> groups;
  for (Index number = 1; whole_ && in.tryGetReadBuffer().size() > 0; ++number) {
    try {
      take_hit(in, groups, with_samples ? &directory_ : nullptr);
    } catch (const InputError& error) {
      const std::string fault = fmt::format("{}: hit {}: {}", file.string(), number, error.what());
      if (number == 1) throw InputError(fault);
      spdlog::error("{}; the rest of the file is left out", fault);
      whole_ = false;
    }
  }
  File candidates(directory_ / kCandidates, O_WRONLY | O_CREAT);
  File observations(directory_ / kObservations, O_WRONLY | O_CREAT);
  for (auto& [id, group] : groups) group.log(file, candidates, observations);
}

HitsFolder::~HitsFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

}  // namespace beamsift::io
