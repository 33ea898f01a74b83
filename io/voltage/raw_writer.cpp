#include "io/voltage/raw_writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "io/voltage/raw_header.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

constexpr std::string_view kSimulator = "beamsift simulate";

template <class Number>
std::string number_card(const char* key, Number value) {
  return fmt::format("{:<80}", fmt::format("{:<8}= {:>20}", key, value));
}

// A card holds 68 plain letters between its quotes.
std::string text_card(const char* key, std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return letter < ' ' || letter > '~' || letter == '\''; }, '?');
  return fmt::format("{:<80}", fmt::format("{:<8}= '{:<8.68}'", key, text));
}

// Hours or degrees, as [-]dd:mm:ss.ssss.
std::string colon_angle(double value) {
  const Index ticks = std::llround(std::abs(value) * 3600e4);
  const Index seconds = ticks / 10000;
  return fmt::format("{}{:02}:{:02}:{:02}.{:04}", value < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60,
                     seconds % 60, ticks % 10000);
}

}  // namespace

void write_raw(const std::filesystem::path& path, const VoltageSource& source, Index block_samples,
               ThreadPool& pool) {
  const VoltageHeader& header = source.header();
  const Index series_bytes = block_samples * header.sample_bytes();
  std::string block(header.antennas * header.channels * series_bytes, '\0');
  const std::string cards =
      text_card("BACKEND", "GUPPI") + text_card("OBSERVER", std::string(kSimulator)) +
      text_card("SRC_NAME", header.source) + text_card("OBSID", header.obsid) +
      text_card("RA_STR", colon_angle(header.ra_deg.value_or(0) / 15)) +
      text_card("DEC_STR", colon_angle(header.dec_deg.value_or(0))) + number_card("NANTS", header.antennas) +
      number_card("OBSNCHAN", header.antennas * header.channels) + number_card("NPOL", header.polarisations) +
      number_card("NBITS", header.bits) + number_card("SCHAN", header.first_channel) +
      number_card("OBSFREQ", header.centre_mhz) + number_card("OBSBW", header.band_mhz) +
      number_card("TBIN", header.sample_s) + number_card("BLOCSIZE", block.size()) +
      number_card("SYNCTIME", std::llround((header.start_mjd - kUnixEpochMjd) * kDaySeconds)) +
      number_card("PIPERBLK", block_samples);
  const std::filesystem::path partial = path.string() + ".part";
  File file(partial, O_WRONLY | O_CREAT | O_TRUNC);
  for (Index first = 0; first < header.samples; first += block_samples) {
    for (Index channel = 0; channel < header.channels; ++channel) {
      source.read(
          channel, {first, first + block_samples},
          {reinterpret_cast<std::byte*>(&block[channel * series_bytes]), header.channels * series_bytes},
          pool);
    }
    file.write(fmt::format("{}{}{:<80}", cards, number_card("PKTIDX", first), "END"));
    file.write(block);
  }
  std::filesystem::rename(partial, path);
}

bool is_simulated_raw(const std::filesystem::path& path) try {
  return is_raw(path) && RawHeader(File(path, O_RDONLY), 0).text("OBSERVER") == kSimulator;
} catch (const InputError&) {
  return false;
}

}  // namespace beamsift::io
