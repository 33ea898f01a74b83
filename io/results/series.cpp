#include "io/results/series.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <list>

#include "io/file.hpp"
#include "io/formats/angles.hpp"
#include "io/formats/sigproc_header.hpp"
#include "io/products/candidate_mask.hpp"
#include "io/sky/annotation.hpp"
#include "io/sky/sites.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"
#include "pipeline/cutout/excerpt.hpp"
#include "pipeline/pulse/dispersion.hpp"

namespace beamsift::io {
namespace {

// Each series costs a pass over the samples, so a night of interference must not ask for thousands.
constexpr std::size_t kMostSeries = 16;
// The samples that are read at a time: 16 MiB of floats.
constexpr Index kSeriesBlockSamples = Index{1} << 22;

// Visits every spectrum that has a sample, with its number, and calls `passed` with the end of each block.
template <class Visit>
void for_each_spectrum(Source& source, const Visit& visit, const std::function<void(Index)>& passed) {
  const Header& header = source.header();
  const Index block = ceil_div(kSeriesBlockSamples, header.channels);
  for (Index first = 0; first < header.spectra; first += block) {
    const Range spectra = Range{first, first + block}.within({0, header.spectra});
    const Excerpt excerpt(source, {{spectra, {0, header.channels}}});
    const Index begin = std::llround(seconds_into(header, excerpt.header.start_mjd) / header.spectrum_s);
    for (Index row = 0; row < excerpt.header.spectra; ++row) visit(begin + row, excerpt.row(row));
    passed(spectra.end);
  }
}

// Each channel's mean and variance over the whole observation, so that no slow signal is taken out.
struct ChannelMoments {
  ChannelMoments(Source& source, const std::function<void()>& step)
      : means(source.header().channels), variances(means.size()) {
    std::vector<double> counts(means.size());
    const auto add = [&](Index /*spectrum*/, const float* row) {
      for (std::size_t i = 0; i < means.size(); ++i) {
        if (std::isnan(row[i])) continue;
        const double deviation = row[i] - means[i];
        means[i] += deviation / ++counts[i];
        variances[i] += deviation * (row[i] - means[i]);
      }
    };
    for_each_spectrum(source, add, [&](Index /*end*/) { step(); });
    for (std::size_t i = 0; i < means.size(); ++i) variances[i] /= std::max(counts[i], 1.0);
  }

  std::vector<double> means;
  std::vector<double> variances;
};

// PRESTO finds each value of an .inf by its line, after the '=' in column 41.
std::string inf_text(const std::string& name, const Header& series, const Header& band,
                     const SearchSettings& settings) {
  const auto angle = [](double value) {
    const double packed = std::abs(pack_angle(value));
    return fmt::format("{}{:02.0f}:{:02.0f}:{:07.4f}", value < 0 ? "-" : "", std::floor(packed / 1e4),
                       std::floor(std::fmod(packed, 1e4) / 100),
                       std::floor(std::fmod(packed, 100) * 1e4) / 1e4);
  };
  std::string site = site_of(band, settings).value_or(Site{}).name;
  if (!site.empty()) site.front() = static_cast<char>(std::toupper(site.front()));
  const double step_mhz = std::abs(band.channel_step_mhz);
  std::string text;
  const auto line = [&](const char* key, const auto& value) {
    text += fmt::format(" {:<39}=  {}\n", key, value);
  };
  line("Data file name without suffix", name);
  line("Telescope used", site.empty() ? "Unknown" : site);
  line("Instrument used", "Unknown");
  line("Object being observed", series.source);
  line("J2000 Right Ascension (hh:mm:ss.ssss)", angle(series.ra_deg.value_or(0) / 15));
  line("J2000 Declination     (dd:mm:ss.ssss)", angle(series.dec_deg.value_or(0)));
  line("Data observed by", "Unknown");
  line("Epoch of observation (MJD)", fmt::format("{:.15f}", series.start_mjd));
  line("Barycentered?           (1 yes, 0 no)", series.barycentric ? 1 : 0);
  line("Number of bins in the time series", series.spectra);
  line("Width of each time series bin (sec)", series.spectrum_s);
  line("Any breaks in the data? (1 yes, 0 no)", 0);
  line("Type of observation (EM band)", "Radio");
  line("Beam diameter (arcsec)", std::round(3600 * beam_width_deg(band, settings, highest_mhz(band))));
  line("Dispersion measure (cm-3 pc)", series.reference_dm);
  line("Central freq of low channel (MHz)", rising_mhz(band, 0));
  line("Total bandwidth (MHz)", step_mhz * static_cast<double>(band.channels));
  line("Number of channels", band.channels);
  line("Channel bandwidth (MHz)", step_mhz);
  line("Data analyzed by", "beamsift");
  return text + " Any additional notes:\n    Times are those of the highest channel.\n";
}

// One series while it is summed. Its files get their names only when they are whole.
class SeriesWriter {
 public:
  // `stem` is the files' path without a suffix.
  SeriesWriter(std::filesystem::path stem, const Header& band, const ChannelMoments& levels, double dm,
               const SearchSettings& settings, const std::vector<Range>& masked)
      : stem_(std::move(stem)), header_(band) {
    for (Index channel = 0; channel < band.channels; ++channel) {
      const double delay_s =
          dispersion_delay_s(settings.of<PulseSettings>().dispersion_constant, dm,
                             band.frequency_mhz(static_cast<double>(channel)), highest_mhz(band));
      const Index delay = floor_to_index(delay_s / band.spectrum_s + 0.5);
      longest_ = std::max(longest_, delay);
      if (levels.variances[channel] > 0 &&
          std::ranges::none_of(masked, [&](Range run) { return run.contains(channel); }))
        terms_.push_back({channel, delay, levels.means[channel], 1 / std::sqrt(levels.variances[channel])});
    }
    // PRESTO's FFT takes only an even length.
    header_.spectra = (band.spectra - longest_) / 2 * 2;
    if (header_.spectra <= 0)
      throw InputError(fmt::format("it is shorter than the dispersion delay of DM {}", dm));
    if (terms_.empty()) throw InputError("all its channels are masked or constant");
    for (Term& term : terms_) term.weight /= std::sqrt(terms_.size());
    header_.reference_dm = dm;
    header_.first_channel_mhz = highest_mhz(band);
    header_.channel_step_mhz = -std::abs(band.channel_step_mhz) * static_cast<double>(band.channels);
    header_.channels = 1;
    header_ = with_plain_source(header_);
    inf_ = inf_text(stem_.filename(), header_, band, settings);
    std::filesystem::create_directories(stem_.parent_path());
    for (const char* suffix : kSuffixes)
      files_.emplace_back(path(suffix, ".part"), O_WRONLY | O_CREAT | O_TRUNC);
    files_.front().write(encode_dedispersed_header(header_));
  }
  SeriesWriter(const SeriesWriter&) = delete;
  SeriesWriter& operator=(const SeriesWriter&) = delete;
  ~SeriesWriter() {
    std::error_code absent;
    for (const char* suffix : kSuffixes) std::filesystem::remove(path(suffix, ".part"), absent);
  }

  // A missing sample counts as its channel's mean.
  void add(Index spectrum, const float* row) {
    sums_.resize(spectrum + 1 - first_);
    for (const Term& term : terms_) {
      const Index place = spectrum - term.delay - first_;
      if (place >= 0 && !std::isnan(row[term.channel]))
        sums_[place] += static_cast<float>((row[term.channel] - term.mean) * term.weight);
    }
  }

  // Writes the sums to which no spectrum from `end` on can add.
  void write_before(Index end) {
    const Index count = std::min(end - longest_, header_.spectra) - first_;
    if (count <= 0) return;
    sums_.resize(end - first_);
    for (File& file : files_)
      file.write({reinterpret_cast<const char*>(sums_.data()), count * sizeof(float)});
    sums_.erase(sums_.begin(), sums_.begin() + count);
    first_ += count;
  }

  // Returns the path of the .tim.
  std::filesystem::path finish() {
    write_file(path(".inf"), inf_);
    for (const char* suffix : kSuffixes) std::filesystem::rename(path(suffix, ".part"), path(suffix));
    return path(kSuffixes.front());
  }

 private:
  static constexpr std::array kSuffixes{".tim", ".dat"};
  struct Term {
    Index channel;
    Index delay;
    double mean;
    double weight;
  };

  std::filesystem::path path(const char* suffix, const char* more = "") const {
    return stem_.string() + suffix + more;
  }

  std::filesystem::path stem_;
  Header header_;
  std::string inf_;
  std::vector<Term> terms_;
  Index longest_ = 0;
  std::list<File> files_;  // in the order of kSuffixes
  Index first_ = 0;        // the sample that sums_ starts with
  std::vector<float> sums_;
};

}  // namespace

void SeriesExport::add(const Candidate& pulse) {
  wanted_.push_back({observation_.beam_index_of(pulse), std::max(pulse_of(pulse).dm, 0.0), pulse.snr,
                     dm_tolerance(pulse_of(pulse)), pulse.flagged_channels});
}

std::vector<std::filesystem::path> SeriesExport::write(
    const std::filesystem::path& folder, const std::function<std::shared_ptr<Source>(Index)>& open,
    const std::function<void()>& step) {
  std::ranges::stable_sort(wanted_, std::greater{}, &Wanted::snr);
  std::map<Index, std::vector<const Wanted*>> by_beam;
  for (std::size_t count = 0; const Wanted& one : wanted_) {
    std::vector<const Wanted*>& chosen = by_beam[one.beam_index];
    if (std::ranges::any_of(
            chosen, [&](const Wanted* other) { return std::abs(other->dm - one.dm) <= one.dm_tolerance; }))
      continue;
    // A DM that the user named is never left out.
    if (std::isfinite(one.snr) && ++count > kMostSeries) {
      spdlog::warn(
          "observation {}: only its {} strongest DMs get a time series; `candidates --format tim` with "
          "filters writes others",
          observation_.id, kMostSeries);
      break;
    }
    chosen.push_back(&one);
  }
  std::vector<std::filesystem::path> paths;
  for (const auto& [beam_index, chosen] : by_beam) {
    if (chosen.empty()) continue;
    const std::shared_ptr<Source> source = open(beam_index);
    const ChannelMoments levels(*source, step);
    std::list<SeriesWriter> writers;
    for (const Wanted* one : chosen) {
      const std::string name = fmt::format("beam{}_DM{:.2f}", observation_.beams.at(beam_index), one->dm);
      writers.emplace_back(
          folder / file_name_for(observation_.id) / name, source->header(), levels, one->dm,
          observation_.settings,
          candidate_mask(observation_, {.flagged_channels = one->flagged_channels}, source->header()));
    }
    const auto add = [&](Index spectrum, const float* row) {
      for (SeriesWriter& writer : writers) writer.add(spectrum, row);
    };
    for_each_spectrum(*source, add, [&](Index end) {
      step();
      for (SeriesWriter& writer : writers) writer.write_before(end);
    });
    for (SeriesWriter& writer : writers) paths.push_back(writer.finish());
  }
  return paths;
}

}  // namespace beamsift::io
