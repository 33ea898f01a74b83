#include "io/formats/dada_header.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <ctime>
#include <map>
#include <sstream>

#include "io/formats/angles.hpp"
#include "io/sources/overruling.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

// PSRDADA's default size of a header. HDR_SIZE is looked for within this many bytes.
constexpr Index kUsualDadaBytes = 4096;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::optional<double> to_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() && std::isfinite(value) ? std::optional(value)
                                                                           : std::nullopt;
}

// A header's values by key, from its whole lines of `KEY value # comment`. If a key is repeated, the first
// value holds, as in PSRDADA. A value that is needed and is missing or malformed throws InputError.
class DadaKeys {
 public:
  explicit DadaKeys(std::string_view bytes) {
    if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
    const std::size_t padding = bytes.find('\0');
    std::istringstream lines{
        std::string(bytes.substr(0, padding != bytes.npos ? padding : bytes.rfind('\n') + 1))};
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line.substr(0, line.find('#')));
      std::string key;
      std::string value;
      std::getline(words >> key >> std::ws, value);
      value.erase(value.find_last_not_of(" \t\r\f\v") + 1);
      if (!value.empty() && value != "unset") values_.emplace(key, value);
    }
  }

  bool has(const std::string& key) const { return values_.contains(key); }
  // Which of two names for one value the header uses; `key` if it has both or neither.
  std::string either(const char* key, const char* other) const {
    return has(key) || !has(other) ? key : other;
  }
  const std::string& text(const std::string& key) const {
    if (!has(key)) throw InputError(fmt::format("its DADA header has no {}", key));
    return values_.at(key);
  }
  [[noreturn]] void refuse(const std::string& key, const std::string& expected) const {
    throw InputError(fmt::format("{} is '{:.40}', and must be {}", key, text(key), expected));
  }
  double number(const std::string& key) const {
    const std::optional<double> value = to_number(text(key));
    if (!value) refuse(key, "a number");
    return *value;
  }
  Index integer(const std::string& key, Range allowed, std::optional<Index> usual = {}) const {
    if (usual && !has(key)) return *usual;
    const double value = number(key);
    if (value != std::floor(value) || value < static_cast<double>(allowed.begin) ||
        value >= static_cast<double>(allowed.end))
      refuse(key, fmt::format("a whole number from {} to {}", allowed.begin, allowed.end - 1));
    return static_cast<Index>(value);
  }
  // The value in capitals, or an empty string if it is absent.
  std::string word(const std::string& key) const { return has(key) ? boost::to_upper_copy(text(key)) : ""; }
  // As number(), but if the user has `overruled` the value, a missing or malformed one gives NaN.
  double number_unless(const std::string& key, std::optional<double> overruled) const {
    return overruled ? to_number(word(key)).value_or(NAN) : number(key);
  }

 private:
  std::map<std::string, std::string> values_;
};

double dada_start_mjd(const DadaKeys& keys) {
  if (!keys.has("UTC_START") && keys.has("MJD_START")) return keys.number("MJD_START");
  std::tm date{};
  const char* rest = strptime(keys.text("UTC_START").c_str(), "%Y-%m-%d-%H:%M:%S", &date);
  const std::optional<double> fraction =
      rest != nullptr && (*rest == '.' || *rest == '\0') ? to_number(std::string("0") + rest) : std::nullopt;
  if (!fraction) keys.refuse("UTC_START", "YYYY-MM-DD-HH:MM:SS, with or without a fraction");
  const double picoseconds = keys.has("PICOSECONDS") ? keys.number("PICOSECONDS") : 0;
  return kUnixEpochMjd + (static_cast<double>(timegm(&date)) + *fraction + 1e-12 * picoseconds) / kDaySeconds;
}

// Sets the order of polarisation products, and how many make total intensity. Without ORDER, dspsr reads
// [channel][product], and SIGPROC's convention is [product][channel]. A header with STATE is taken to be
// written for dspsr.
void read_products(const DadaKeys& keys, Index products, StatedPacking& stated) {
  const std::string order = keys.word("ORDER");
  const std::string state = keys.word("STATE");
  if (!order.empty() && order != "TPF" && order != "TFP" && (order != "TF" || products > 1))
    keys.refuse("ORDER", "TPF or TFP, or for one polarisation TF");
  if (state == "NYQUIST" || state == "ANALYTIC")
    keys.refuse("STATE", "one of detected power, not of voltages");
  stated.packing.products_last = order.empty() ? !state.empty() : order == "TFP";
  stated.product_order_fixed = !order.empty();
  if (state == "STOKES") stated.summed = 1;
  if (state == "PPQQ" || state == "COHERENCE") stated.summed = 2;
}

// A recorder may cut its files anywhere, and OBS_OFFSET says how many bytes of the observation came before.
// This moves the start of the data on to the first spectrum that begins on a whole byte, and returns how many
// spectra of the observation precede it. `bits` is the size of one spectrum of all the beams that the data
// hold.
double skip_to_spectrum(const DadaKeys& keys, Index bits, PackedHeader& parsed) {
  constexpr Range kByteCounts{0, Index{1} << 59};
  const Index offset_bits = 8 * keys.integer("OBS_OFFSET", kByteCounts, 0);
  Index skipped_bits = parsed.holds_all_beams ? 0 : round_up(offset_bits, bits) - offset_bits;
  while (skipped_bits % 8 != 0) skipped_bits += bits;
  parsed.fragment_bytes = skipped_bits / 8;
  parsed.bytes += parsed.fragment_bytes;
  return static_cast<double>(offset_bits + skipped_bits) / static_cast<double>(bits);
}

PackedHeader read_dada_keys(const DadaKeys& keys, Index bytes, const HeaderSettings& settings) {
  PackedHeader result{.bytes = bytes, .stated = {.bit_order_fixed = false}, .claim_is_firm = true};
  Header& header = result.header;
  header.format = "dada";
  header.channels = keys.integer("NCHAN", {1, kMaxChannels + 1});
  header.bits = std::abs(keys.integer("NBIT", {-32, 33}));
  header.polarisations = keys.integer("NPOL", {1, 5}, 1);
  if (keys.integer("NDIM", {1, 5}, 1) != 1) keys.refuse("NDIM", "1: only detected power can be searched");
  read_products(keys, header.polarisations, result.stated);
  header.spectrum_s = keys.number_unless("TSAMP", settings.spectrum_s) / 1e6;
  const double band_mhz = keys.number_unless(keys.either("BW", "BANDWIDTH"), settings.channel_step_mhz);
  header.channel_step_mhz = band_mhz / static_cast<double>(header.channels);
  header.first_channel_mhz = keys.number_unless(keys.either("FREQ", "CFREQ"), settings.first_channel_mhz) -
                             (band_mhz - header.channel_step_mhz) / 2;
  header.beam_count = keys.integer("NBEAM", {0, kMaxBeams + 1}, 0);
  if (keys.has("BEAM")) header.beam_number = keys.integer("BEAM", {0, 1 << 30});
  result.holds_all_beams = header.beam_count > 1 && !header.beam_number;
  if (keys.has("SOURCE")) header.source = keys.text("SOURCE");
  header.telescope = keys.word("TELESCOPE");
  header.ra_deg = sexagesimal(keys.word("RA"), 15);
  header.dec_deg = sexagesimal(keys.word("DEC"), 1);
  // The start time depends on the size and the length of a spectrum, so those are overruled and checked
  // first.
  HeaderSettings all_but_start = settings;
  all_but_start.start_mjd.reset();
  result.finish(all_but_start);

  const Index bits = result.spectrum_bits() * (result.holds_all_beams ? header.beam_count : 1);
  result.earlier_spectra = skip_to_spectrum(keys, bits, result);
  const double earlier_s = result.earlier_spectra * header.spectrum_s;
  try {
    header.start_mjd = dada_start_mjd(keys) + earlier_s / kDaySeconds;
  } catch (const InputError&) {
    if (!settings.start_mjd) throw;
    header.start_mjd = NAN;
  }
  overrule(header, {.start_mjd = settings.start_mjd});
  validate(header);

  const Index claimed_bits = 8 * (keys.integer("FILE_SIZE", {0, Index{1} << 50}, 0) - result.fragment_bytes);
  if (claimed_bits > 0) result.claimed_spectra = claimed_bits / bits;
  return result;
}

}  // namespace

bool may_be_dada(std::string_view bytes) {
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  return std::ranges::all_of(
      bytes.substr(0, 12), [](unsigned char letter) { return std::isprint(letter) || std::isspace(letter); });
}

std::optional<PackedHeader> parse_dada_header(std::string_view bytes, const HeaderSettings& settings) {
  const Index size = DadaKeys(bytes.substr(0, kUsualDadaBytes))
                         .integer("HDR_SIZE", {16, kMaxStreamHeaderBytes + 1}, kUsualDadaBytes);
  if (std::ssize(bytes) < size) return std::nullopt;
  return read_dada_keys(DadaKeys(std::string(bytes.substr(0, size)) + '\0'), size, settings);
}

}  // namespace beamsift::io
