#include "io/logs/logged_settings.hpp"

namespace beamsift::io {
namespace {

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
  return {.source = nullable<std::string>(record, "source").value_or(""),
          .ra_deg = nullable<double>(record, "ra_deg"),
          .dec_deg = nullable<double>(record, "dec_deg"),
          .start_mjd = record.at("tstart"),
          .spectrum_s = record.at("tsamp"),
          .first_channel_mhz = record.at("fch1"),
          .channel_step_mhz = record.at("foff"),
          .channels = record.at("nchans"),
          .spectra = nullable<Index>(record, "nspectra").value_or(0)};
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
  const Json& samples = record.at("samples");
  settings.samples.is_signed = nullable<bool>(samples, "signed");
  if (samples.at("intensity") == "first") settings.samples.intensity = SampleSettings::Intensity::first;
  if (samples.at("intensity") == "sum") settings.samples.intensity = SampleSettings::Intensity::sum;
  if (const auto beams = nullable<Json>(record, "beams")) settings.beams = beams_from(*beams);
  if (const auto injection = nullable<Json>(ending, "injection"))
    settings.injection = tone_injection_from(injection->at("settings"));
  return settings;
}

std::vector<std::string> inputs_from(const Json& ending) { return ending.at("inputs"); }

}  // namespace beamsift::io
