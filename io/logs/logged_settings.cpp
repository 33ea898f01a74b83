#include "io/logs/logged_settings.hpp"

#include <boost/algorithm/hex.hpp>

#include "io/sources/overruling.hpp"

namespace beamsift::io {
namespace {

// Leaves `choice` as it is if the record lacks the key.
template <class Enum, class Names>
void read_choice(const Json& record, const char* key, const Names& names, Enum& choice) {
  const auto found = std::ranges::find(names, nullable<std::string>(record, key).value_or(""));
  if (found != names.end()) choice = static_cast<Enum>(found - names.begin());
}

constexpr std::string_view kReplacement = "\xef\xbf\xbd";

std::filesystem::path true_name_of(const std::filesystem::path& logged) {
  std::filesystem::path path;
  for (const std::filesystem::path& part : logged) {
    std::vector<std::filesystem::path> alike;
    std::error_code unreadable;
    if (part.string().find(kReplacement) != std::string::npos) {
      for (const auto& entry : std::filesystem::directory_iterator(path, unreadable)) {
        if (to_line(entry.path().filename().string()) == to_line(part.string()))
          alike.push_back(entry.path());
      }
    }
    path = alike.size() == 1 ? alike.front() : path / part;
  }
  return path;
}

SampleSettings samples_from(const Json& settings) {
  const Json& record = settings.at("samples");
  const Json header = settings.value("header", Json::object());
  SampleSettings samples{.is_signed = nullable<bool>(record, "signed")};
  read_choice(record, "intensity", kIntensityNames, samples.intensity);
  read_choice(record, "bit_order", kBitOrderNames, samples.bit_order);
  read_choice(record, "product_order", kProductOrderNames, samples.product_order);
  read_choice(header, "sideband", kSidebandNames, samples.header.sideband);
  for (const HeaderKey& key : kHeaderKeys) samples.header.*key.member = nullable<double>(header, key.name);
  return samples;
}

BeamSettings beams_from(const Json& record) {
  BeamSettings beams;
  beams.coincidence = record.at("coincidence");
  beams.cancel = record.at("cancel");
  for (const Json& angles : record.at("positions")) beams.positions.push_back({angles.at(0), angles.at(1)});
  beams.neighbour_deg = nullable<double>(record, "neighbour_deg").value_or(0);
  beams.max_beams = nullable<Index>(record, "max_beams").value_or(0);
  beams.incoherent = nullable<Index>(record, "incoherent");
  return beams;
}

InjectionSettings tone_injection_from(const Json& record) {
  const auto limits = [&](const char* key) {
    return InjectionSettings::Limits{record.at(key).at(0), record.at(key).at(1)};
  };
  InjectionSettings injection;
  injection.per_hour = record.at("per_hour");
  injection.seed = record.at("seed");
  injection.tone_snr = limits("tone_snr");
  injection.drift_hz_s = limits("drift_hz_s");
  return injection;
}

}  // namespace

Header header_from(const Json& record) {
  std::vector<Range> absent;
  for (const Json& ends : nullable<Json>(record, "absent_channels").value_or(Json::array()))
    absent.push_back({ends.at(0), ends.at(1).get<Index>() + 1});
  return {.source = nullable<std::string>(record, "source").value_or(""),
          .ra_deg = nullable<double>(record, "ra_deg"),
          .dec_deg = nullable<double>(record, "dec_deg"),
          .start_mjd = record.at("tstart"),
          .spectrum_s = record.at("tsamp"),
          .first_channel_mhz = record.at("fch1"),
          .channel_step_mhz = record.at("foff"),
          .channels = record.at("nchans"),
          .spectra = nullable<Index>(record, "nspectra").value_or(0),
          .absent_channels = absent};
}

SearchSettings settings_from(const Json& ending) {
  const Json& record = ending.at("settings");
  const Json& drift = record.at("drift");
  SearchSettings settings{.drift = {.max_rate_hz_s = drift.at("max_rate"),
                                    .snr = drift.at("snr"),
                                    .window_s = drift.at("window_s"),
                                    .max_width_channels = drift.at("max_width_channels"),
                                    .coarse_size = nullable<Index>(drift, "coarse_size").value_or(0),
                                    .dc_spike = nullable<bool>(drift, "dc_spike"),
                                    .max_seeds = drift.at("max_seeds")},
                          .drift_requested = true};
  for (const Json& mask : record.at("masks")) {
    const bool mhz = mask.contains("mhz");
    const Json& ends = mask.at(mhz ? "mhz" : "channels");
    settings.masks.push_back({mhz ? Mask::Unit::mhz : Mask::Unit::channels, ends.at(0), ends.at(1)});
  }
  settings.samples = samples_from(record);
  if (const auto beams = nullable<Json>(record, "beams")) settings.beams = beams_from(*beams);
  if (const auto injection = nullable<Json>(ending, "injection"))
    settings.injection = tone_injection_from(injection->at("settings"));
  return settings;
}

std::vector<std::string> inputs_from(const Json& ending) {
  std::vector<std::string> inputs = ending.at("inputs");
  const Json bytes = ending.value("input_bytes", Json());
  for (std::size_t i = 0; i < std::min(inputs.size(), bytes.size()); ++i) {
    if (bytes.at(i).is_string()) inputs[i] = boost::algorithm::unhex(bytes.at(i).get<std::string>());
  }
  // The first release kept only the name with U+FFFD, which serves if just one file there could have had it.
  for (std::string& input : inputs) {
    if (!ending.contains("input_bytes") && input.find(kReplacement) != std::string::npos)
      input = true_name_of(input);
  }
  return inputs;
}

}  // namespace beamsift::io
