#include "io/formats/dada_header.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <ctime>
#include <map>
#include <sstream>

#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

constexpr Index kUsualDadaBytes = 4096;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::optional<double> to_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() && std::isfinite(value) ? std::optional(value)
                                                                           : std::nullopt;
}

// The whole lines of `KEY value # comment`. Of a repeated key the first holds, as in PSRDADA.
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
      std::getline(words >> key, value);
      boost::algorithm::trim(value);
      if (!value.empty() && value != "unset") values_.emplace(key, value);
    }
  }

  bool has(const std::string& key) const { return values_.contains(key); }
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
  // From [-]dd:mm:ss.s. A position is only passed on, so one in another form is left out.
  std::optional<double> angle(const std::string& key, double degrees_per_unit) const {
    if (!has(key)) return std::nullopt;
    std::istringstream parts(text(key));
    double size = 0;
    int count = 0;
    for (std::string part; std::getline(parts, part, ':'); ++count)
      size += std::abs(to_number(part).value_or(NAN)) / std::pow(60, count);
    if (count < 2 || count > 3 || !(size <= 360)) return std::nullopt;
    return degrees_per_unit * (text(key).starts_with('-') ? -size : size);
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

PackedHeader read_dada_keys(const DadaKeys& keys, Index bytes) {
  PackedHeader result{.bytes = bytes};
  Header& header = result.header;
  header.format = "dada";
  header.channels = keys.integer("NCHAN", {1, kMaxChannels + 1});
  header.bits = std::abs(keys.integer("NBIT", {-32, 33}));
  header.polarisations = keys.integer("NPOL", {1, 5}, 1);
  if (keys.integer("NDIM", {1, 5}, 1) != 1) keys.refuse("NDIM", "1: only detected power can be searched");
  if (keys.has("ORDER") && keys.text("ORDER") != "TPF" &&
      (keys.text("ORDER") != "TF" || header.polarisations > 1) &&
      (keys.text("ORDER") != "TFP" || header.polarisations > 1))
    keys.refuse("ORDER", "TPF, or for one polarisation TF");
  header.spectrum_s = keys.number("TSAMP") / 1e6;
  const double band_mhz = keys.number(keys.either("BW", "BANDWIDTH"));
  header.channel_step_mhz = band_mhz / static_cast<double>(header.channels);
  header.first_channel_mhz =
      keys.number(keys.either("FREQ", "CFREQ")) - (band_mhz - header.channel_step_mhz) / 2;
  header.beam_count = keys.integer("NBEAM", {0, kMaxBeams + 1}, 0);
  if (keys.has("BEAM")) header.beam_number = keys.integer("BEAM", {0, 1 << 30});
  result.holds_all_beams = header.beam_count > 1 && !header.beam_number;
  if (keys.has("SOURCE")) header.source = keys.text("SOURCE");
  header.ra_deg = keys.angle("RA", 15);
  header.dec_deg = keys.angle("DEC", 1);
  validate(header);
  require_packable(header);

  const double earlier_spectra = 8 * static_cast<double>(keys.integer("OBS_OFFSET", {0, Index{1} << 60}, 0)) /
                                 static_cast<double>(result.spectrum_bits()) /
                                 static_cast<double>(result.holds_all_beams ? header.beam_count : 1);
  header.start_mjd = dada_start_mjd(keys) + earlier_spectra * header.spectrum_s / kDaySeconds;
  validate(header);
  return result;
}

}  // namespace

bool may_be_dada(std::string_view bytes) {
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  return std::ranges::all_of(
      bytes.substr(0, 12), [](unsigned char letter) { return std::isprint(letter) || std::isspace(letter); });
}

std::optional<PackedHeader> parse_dada_header(std::string_view bytes) {
  const Index size = DadaKeys(bytes.substr(0, kUsualDadaBytes))
                         .integer("HDR_SIZE", {16, kMaxStreamHeaderBytes + 1}, kUsualDadaBytes);
  if (std::ssize(bytes) < size) return std::nullopt;
  return read_dada_keys(DadaKeys(std::string(bytes.substr(0, size)) + '\0'), size);
}

}  // namespace beamsift::io
