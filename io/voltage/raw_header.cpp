#include "io/voltage/raw_header.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <charconv>

#include "io/formats/angles.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"

namespace beamsift::io {
namespace {

constexpr std::size_t kRawKeyBytes = 8;
// Recorders keep their cards in a buffer of 2,304 or 2,560.
constexpr Index kMostRawCards = 4096;
// Bounds on what a header may claim. They are judgements, far beyond any instrument.
constexpr Index kMostAntennas = 4096;
constexpr Index kMostRawChannels = Index{1} << 24;
constexpr Index kMostBlockBytes = Index{1} << 40;
constexpr Range kPacketIndices{0, Index{1} << 62};

bool is_raw_card(std::string_view card) {
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
  return std::ssize(card) >= kRawCardBytes && card[0] != ' ' && card[kRawKeyBytes] == '=' &&
         std::ranges::all_of(card.substr(0, kRawKeyBytes), is_plain);
}

std::string without_spaces(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  return std::string(first == text.npos ? "" : text.substr(first, text.find_last_not_of(' ') + 1 - first));
}

// A value is in quotes, or ends where a comment starts.
std::string value_in(std::string_view card) {
  const std::string value = without_spaces(card.substr(kRawKeyBytes + 1));
  return without_spaces(value.starts_with('\'') ? value.substr(1, value.find('\'', 1) - 1)
                                                : value.substr(0, value.find('/')));
}

// SIGPROC's numbers for the telescopes that record RAW.
std::optional<Index> telescope_id_of(std::string name) {
  static const std::map<std::string, Index> ids{{"arecibo", 1}, {"parkes", 4}, {"gbt", 6},
                                                {"ata", 9},     {"vla", 12},   {"meerkat", 64}};
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return ids.contains(name) ? std::optional(ids.at(name)) : std::nullopt;
}

}  // namespace

// FITS has the same cards, and always starts with SIMPLE.
bool is_raw_start(std::string_view start) {
  return is_raw_card(start) && is_raw_card(start.substr(kRawCardBytes)) && !start.starts_with("SIMPLE  =");
}

bool is_raw(const std::filesystem::path& path) try {
  std::string start(2 * kRawCardBytes, '\0');
  return std::filesystem::is_regular_file(path) &&
         File(path, O_RDONLY).read_at(0, std::as_writable_bytes(std::span(start))) && is_raw_start(start);
} catch (const std::system_error&) {
  return false;
}

std::optional<std::filesystem::path> raw_stem(const std::filesystem::path& path) {
  const std::string number = path.stem().extension();
  constexpr std::size_t kDotAndDigits = 5;
  if (path.extension() != ".raw" || number.size() < kDotAndDigits ||
      number.find_first_not_of("0123456789", 1) != std::string::npos)
    return std::nullopt;
  return path.parent_path() / path.stem().stem();
}

RawHeader::RawHeader(const File& file, Index offset) {
  constexpr Index kCardsAtOnce = 128;
  const Index cards = (file.size() - offset) / kRawCardBytes;
  std::string part;
  for (Index i = 0; i < std::min(cards, kMostRawCards); ++i) {
    if (i % kCardsAtOnce == 0) {
      part.resize(std::min(kCardsAtOnce, cards - i) * kRawCardBytes);
      if (!file.read_at(offset + i * kRawCardBytes, std::as_writable_bytes(std::span(part))))
        throw InputError("a header cannot be read");
    }
    const auto card = std::string_view(part).substr(i % kCardsAtOnce * kRawCardBytes, kRawCardBytes);
    if (card.starts_with("END ")) {
      bytes_ = round_up((i + 1) * kRawCardBytes, direct_io() ? kDirectIoBytes : 1);
      return;
    }
    if (is_raw_card(card)) {
      values_.emplace(without_spaces(card.substr(0, kRawKeyBytes)), value_in(card));
    } else if (i == 0) {
      throw InputError("no GUPPI RAW header starts there");
    }
  }
  throw InputError(cards < kMostRawCards ? "the file ends inside a header" : "a header has no END");
}

std::string RawHeader::text(const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

void RawHeader::refuse(const std::string& key, const std::string& expected) const {
  if (!has(key)) throw InputError(fmt::format("its GUPPI RAW header has no {}", key));
  throw InputError(fmt::format("{} is '{}', and must be {}", key, printable(text(key)), expected));
}

double RawHeader::number(const std::string& key, std::optional<double> usual) const {
  if (usual && !has(key)) return *usual;
  const std::string digits = text(key).substr(text(key).starts_with('+') ? 1 : 0);
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || *end != '\0' || !std::isfinite(value)) refuse(key, "a number");
  return value;
}

// A double would not hold all of PKTIDX's digits, but some writers give whole numbers a decimal point.
Index RawHeader::integer(const std::string& key, Range allowed, std::optional<Index> usual) const {
  if (usual && !has(key)) return *usual;
  const std::string digits = text(key);
  Index value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} ||
      std::string_view(end).find_first_not_of('0', *end == '.' ? 1 : 0) != std::string_view::npos ||
      !allowed.contains(value))
    refuse(key, fmt::format("a whole number from {} to {}", allowed.begin, allowed.end - 1));
  return value;
}

Index RawHeader::block_bytes() const { return integer("BLOCSIZE", {1, kMostBlockBytes + 1}); }

Index RawHeader::block_samples() const {
  const VoltageHeader shape = voltages();
  const Index time_bytes = shape.antennas * shape.channels * shape.sample_bytes();
  if (block_bytes() % time_bytes != 0)
    refuse("BLOCSIZE",
           fmt::format("a multiple of the {} bytes that all channels have at one time", time_bytes));
  return block_bytes() / time_bytes;
}

std::optional<Index> RawHeader::packet_index() const {
  return has("PKTIDX") ? std::optional(integer("PKTIDX", kPacketIndices)) : std::nullopt;
}

std::optional<Index> RawHeader::packets_per_block() const {
  const Index packets = integer("PIPERBLK", kPacketIndices, 0);
  return packets > 0 ? std::optional(packets) : std::nullopt;
}

VoltageHeader RawHeader::voltages() const {
  VoltageHeader header{.source = text("SRC_NAME"),
                       .ra_deg = sexagesimal(text("RA_STR"), 15),
                       .dec_deg = sexagesimal(text("DEC_STR"), 1),
                       .telescope_id = telescope_id_of(text("TELESCOP")),
                       .obsid = text("OBSID"),
                       .sample_s = number("TBIN"),
                       .centre_mhz = number("OBSFREQ"),
                       .band_mhz = number("OBSBW"),
                       .channels = integer("OBSNCHAN", {1, kMostRawChannels + 1}),
                       .first_channel = integer("SCHAN", {0, kMostRawChannels}, 0),
                       .antennas = integer("NANTS", {1, kMostAntennas + 1}, 1),
                       // GUPPI counts the real and the imaginary parts, and so writes 4 for two.
                       .polarisations = std::min<Index>(integer("NPOL", {1, 5}), 2),
                       .bits = integer("NBITS", {1, 65}, 8)};
  if (header.sample_s <= 0) refuse("TBIN", "above 0");
  if (header.band_mhz == 0) refuse("OBSBW", "other than 0");
  if (header.channels % header.antennas != 0)
    refuse("OBSNCHAN", fmt::format("a multiple of its {} antennas", header.antennas));
  header.channels /= header.antennas;
  if ((header.bits != 8 && header.bits != 4 && header.bits != 2) || header.sample_bytes() == 0)
    refuse("NBITS", "8 or 4, or with two polarisations 2");
  return header;
}

double RawHeader::start_mjd(Index step) const {
  const auto samples = static_cast<double>(block_samples());
  const double packet_s =
      number("TBIN") * (samples - static_cast<double>(overlap())) / static_cast<double>(step);
  const auto packet = static_cast<double>(packet_index().value_or(0));
  if (number("SYNCTIME", 0) > 0)
    return kUnixEpochMjd + (number("SYNCTIME") + packet * packet_s) / kDaySeconds;
  if (!has("STT_IMJD")) return 0;
  // At the GBT, packets of PKTSIZE bytes are counted from the start of the scan.
  const double since_s = number("PKTSIZE", 0) > 0 ? packet * number("TBIN") * samples * number("PKTSIZE") /
                                                        static_cast<double>(block_bytes())
                                                  : (packet - number("PKTSTART", 0)) * packet_s;
  return number("STT_IMJD") + (number("STT_SMJD", 0) + number("STT_OFFS", 0) + since_s) / kDaySeconds;
}

const char* RawHeader::difference_from(const RawHeader& other) const {
  for (const char* key :
       {"BLOCSIZE", "NBITS", "NPOL", "NANTS", "OBSNCHAN", "OVERLAP", "OBSFREQ", "OBSBW", "TBIN", "SCHAN"}) {
    if (has(key) != other.has(key) || number(key, 0) != other.number(key, 0)) return key;
  }
  return time_major() != other.time_major() ? "PKTFMT" : nullptr;
}

}  // namespace beamsift::io
