#include "pipeline/core/settings.hpp"

#include <array>

namespace beamsift {

Fields fields_of(BeamSettings& beams) {
  constexpr InId kAlways = InId::always;
  return {
      {"coincidence", &beams.coincidence, "", {}, "Veto what the other beams show to be local", {}, kAlways},
      {"cancel", &beams.cancel, "", {}, "Subtract what the beams share before searching", {}, kAlways},
      {"positions", &beams.positions, "deg", {}, "Each beam's right ascension and declination", {}, kAlways},
      {"neighbour_deg",
       &beams.neighbour_deg,
       "deg",
       {1e-9, 180},
       "Beams this close may share a source",
       0,
       kAlways},
      {"max_beams",
       &beams.max_beams,
       "",
       {1, kMaxBeams},
       "The most beams that one source may light",
       0,
       kAlways},
      {"incoherent",
       &beams.incoherent,
       "",
       {0, kMaxBeams - 1},
       "The beam, counted from 0, that is the incoherent sum",
       {},
       kAlways,
       "--incoherent-beam"},
      {"width_deg", &beams.width_deg, "deg", {1e-9, 180}, "A beam's width at half power"}};
}

Fields fields_of(SampleSettings& samples) {
  static constexpr std::array kIntensities{"auto", "first", "sum"};
  static constexpr std::array kBitOrders{"auto", "lowest_first", "highest_first"};
  static constexpr std::array kProductOrders{"auto", "TPF", "TFP"};
  return {{"signed", &samples.is_signed, "", {}, "Whether integer samples have a sign", {}, InId::always},
          {"intensity",
           Choice(&samples.intensity, kIntensities),
           "",
           {},
           "Which products make total intensity",
           {},
           InId::always},
          {.name = "bit_order",
           .member = Choice(&samples.bit_order, kBitOrders),
           .help = "Which end of a byte holds its first channel",
           .flag = "--bit-order"},
          {.name = "product_order",
           .member = Choice(&samples.product_order, kProductOrders),
           .help = "Whether a spectrum is [product][channel] or [channel][product]",
           .flag = "--product-order"}};
}

Fields fields_of(HeaderSettings& header) {
  static constexpr std::array kSidebands{"auto", "upper", "lower"};
  constexpr InId kIfSet = InId::unless_default;
  return {
      {"sideband",
       Choice(&header.sideband, kSidebands),
       "",
       {},
       "upper if the first channel is the lowest; the band's edges stay",
       {},
       kIfSet,
       "--sideband"},
      {"fch1_mhz",
       &header.first_channel_mhz,
       "MHz",
       {0, 1e7},
       "The centre of the first channel",
       {},
       kIfSet,
       "--fch1-mhz"},
      {"foff_mhz",
       &header.channel_step_mhz,
       "MHz",
       {-1e5, 1e5},
       "The step between channels; negative descends",
       {},
       kIfSet,
       "--foff-mhz"},
      {"tsamp_s", &header.spectrum_s, "s", {1e-9, 1e6}, "The length of a spectrum", {}, kIfSet, "--tsamp-s"},
      {"start_mjd",
       &header.start_mjd,
       "days",
       {0, 1e6},
       "The start of the first spectrum",
       {},
       kIfSet,
       "--start-mjd"},
      {"ra_deg", &header.ra_deg, "deg", {0, 360}, "Right ascension, J2000", {}, kIfSet, "--ra-deg"},
      {"dec_deg", &header.dec_deg, "deg", {-90, 90}, "Declination, J2000", {}, kIfSet, "--dec-deg"},
      {"refdm",
       &header.reference_dm,
       "pc/cm3",
       {0, 1e6},
       "The DM whose delays between channels were removed",
       {},
       kIfSet,
       "--refdm"}};
}

Fields fields_of(VoltageSettings& voltages) {
  return {
      {.name = "recipe",
       .member = &voltages.recipe,
       .help = "For GUPPI RAW: the BFR5 file of the beams to form, or its folder (default: beside the RAW)",
       .in_id = InId::never,
       .flag = "--recipe"},
      {.name = "fft_size",
       .member = &voltages.fft_size,
       .bounds = kFftSizeBounds,
       .help = "For GUPPI RAW: fine channels per coarse channel (default: for channels of 1.5 to 3 Hz)",
       .none = 0,
       .flag = "--fft-size"},
      {.name = "integrate",
       .member = &voltages.integrate,
       .bounds = kIntegrateBounds,
       .help = "For GUPPI RAW: the FFTs that are summed into one spectrum (default 8)",
       .flag = "--integrate"}};
}

Fields fields_of(InjectionSettings& injection) {
  return {
      {"per_hour", &injection.per_hour, "", {0, 3600}, "Test signals in each hour of data", {}, InId::always},
      {"seed", &injection.seed, "", {0, 1e15}, "Chooses the signals and their times", {}, InId::always}};
}

}  // namespace beamsift
