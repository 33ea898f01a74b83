#include "io/formats/sigproc_header.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <charconv>
#include <istream>
#include <map>
#include <utility>
#include <vector>

#include "io/formats/angles.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/spliced.hpp"

namespace beamsift::io {
namespace {

static_assert(std::endian::native == std::endian::little);

// A longer string is taken for damage. The value is a judgement, with room for any path that Linux allows.
constexpr int kMaxStringBytes = 4096;
// Enough for a table of three million channels, at 20 bytes each.
constexpr Index kMaxHeaderBytes = 64 * kMebibyte;

// The value of `rawdatafile` that stands for StreamKeys::repacked. Other programs know that key, and might
// stop at a new one.
constexpr std::string_view kRepackedMark = "repacked by beamsift";
// SIGPROC has no key for Header::coherent_dm either. A `rawdatafile` that starts like this goes on with it.
constexpr std::string_view kCoherentMark = "beamsift coherent_dm ";

constexpr auto kIntegerKeys = std::to_array<std::string_view>(
    {"telescope_id", "machine_id", "data_type", "barycentric", "pulsarcentric", "nbits", "nsamples", "nchans",
     "nifs", "nbeams", "ibeam", "nbins", "nfpc"});
constexpr auto kRealKeys = std::to_array<std::string_view>(
    {"tstart", "tsamp", "fch1", "foff", "az_start", "za_start", "refdm", "period", "src_raj", "src_dej"});
constexpr auto kOtherKeys = std::to_array<std::string_view>(
    {"fchannel", "signed", "source_name", "rawdatafile", "FREQUENCY_START", "FREQUENCY_END", "HEADER_END"});

// The known key with which `bytes` end, if its length precedes it as in any string. Otherwise an empty view.
std::string_view key_at_end(std::string_view bytes) {
  for (const std::span<const std::string_view> keys :
       std::initializer_list<std::span<const std::string_view>>{kIntegerKeys, kRealKeys, kOtherKeys}) {
    for (const std::string_view key : keys) {
      if (bytes.ends_with(key) && bytes.substr(0, bytes.size() - key.size())
                                      .ends_with(std::string{static_cast<char>(key.size()), 0, 0, 0}))
        return key;
    }
  }
  return {};
}

// Takes values from the stream and counts their bytes. It throws InputError if the header ends or is too
// long.
class Cursor {
 public:
  explicit Cursor(std::istream& in) : in_(in) {}

  template <class T>
  T number() {
    T value{};
    take(reinterpret_cast<char*>(&value), sizeof(value));
    return value;
  }

  std::string text() {
    const auto length = number<std::int32_t>();
    if (length < 0 || length > kMaxStringBytes) {
      throw InputError(
          fmt::format("its header is damaged at byte {}: a string of length {}", bytes_ - 4, length));
    }
    std::string value(length, '\0');
    take(value.data(), length);
    return value;
  }

  // Sites add keys of their own, and a value's length is not stored. This reads on to the end of the next
  // known key, and returns that key.
  std::string skip_value_of(const std::string& unknown) {
    // The limit is a judgement. It keeps a damaged header from being searched for through all the samples.
    constexpr std::size_t kMostSkippedBytes = 65536;
    for (std::string skipped; skipped.size() < kMostSkippedBytes;) {
      skipped += number<char>();
      if (const std::string_view key = key_at_end(skipped); !key.empty()) return std::string(key);
    }
    throw InputError(
        fmt::format("its header has the unknown key '{:.40}', and no known one follows it", unknown));
  }

  Index bytes() const { return bytes_; }

 private:
  void take(char* out, Index count) {
    if (!in_.read(out, count)) throw InputError("it ends inside its header");
    if ((bytes_ += count) > kMaxHeaderBytes) throw InputError("its header is past the limit of 64 MiB");
  }

  std::istream& in_;
  Index bytes_ = 0;
};

// The header's numbers by key, and its channel table.
struct SigprocValues {
  std::map<std::string, double> numbers;
  std::vector<double> table;
  std::string source;
  bool repacked = false;
  double coherent_dm = 0;

  std::optional<double> operator[](const char* key) const {
    const auto found = numbers.find(key);
    return found == numbers.end() ? std::nullopt : std::optional(found->second);
  }
  // Throws InputError if the key is missing, unless the user has `overruled` its value. That gives NaN.
  double required(const char* key, std::optional<double> overruled = {}) const {
    if (!(*this)[key] && !overruled) throw InputError(fmt::format("its header has no {}", key));
    return (*this)[key].value_or(NAN);
  }
};

SigprocValues read_values(Cursor& cursor) {
  SigprocValues values;
  for (std::string key = cursor.text(); key != "HEADER_END";) {
    if (std::ranges::count(kIntegerKeys, key) > 0) {
      values.numbers[key] = cursor.number<std::int32_t>();
    } else if (std::ranges::count(kRealKeys, key) > 0) {
      values.numbers[key] = cursor.number<double>();
    } else if (key == "fchannel") {
      values.table.push_back(cursor.number<double>());
    } else if (key == "signed") {
      values.numbers[key] = cursor.number<std::int8_t>();
    } else if (key == "source_name") {
      const std::string name = cursor.text();
      values.source = name.substr(0, name.find('\0'));
    } else if (key == "rawdatafile") {
      const std::string mark = cursor.text();
      values.repacked = mark == kRepackedMark;
      if (mark.starts_with(kCoherentMark))
        std::from_chars(mark.data() + kCoherentMark.size(), mark.data() + mark.size(), values.coherent_dm);
    } else if (std::ranges::count(kOtherKeys, key) == 0) {
      key = cursor.skip_value_of(key);
      continue;
    }
    key = cursor.text();
  }
  return values;
}

// Sets the header's position, and returns a caution or an empty string.
//
// Some writers store degrees instead of packed angles. Read as packed angles, such values would lie within
// two degrees of RA 0, Dec 0, where hardly any telescope points, so they are taken as degrees. A right
// ascension under 24 could be decimal hours too, so it is set to NaN, and the position is dropped later.
std::string read_position(const SigprocValues& values, Header& header) {
  // A right ascension nearer to zero stands for no position, or was written by beamsift in place of zero.
  constexpr double kLeastDeg = 0.01;
  const double ra = values["src_raj"].value_or(0);
  const double dec = values["src_dej"].value_or(0);
  if (ra > kLeastDeg && ra < 360 && std::abs(dec) <= 90 && values["src_dej"]) {
    header.ra_deg = ra >= 24 ? ra : NAN;
    header.dec_deg = dec;
    return ra >= 24 ? fmt::format("its src_raj {} and src_dej {} are taken to be degrees", ra, dec) : "";
  }
  if (values["src_raj"]) header.ra_deg = 15 * unpack_angle(ra);
  if (values["src_dej"]) header.dec_deg = unpack_angle(dec);
  return {};
}

}  // namespace

PackedHeader parse_sigproc_header(std::istream& in, const HeaderSettings& settings) {
  Cursor cursor(in);
  if (cursor.text() != "HEADER_START") throw InputError("it does not start with HEADER_START");
  const SigprocValues values = read_values(cursor);
  const auto whole = [&](const char* key, Index usual) {
    return values[key] ? static_cast<Index>(*values[key]) : usual;
  };
  if (whole("nbins", 0) > 1 && whole("data_type", 0) == 3)
    throw InputError("it holds folded profiles, not spectra");

  PackedHeader result{.bytes = cursor.bytes(), .stated = {.repacked = values.repacked}};
  Header& header = result.header;
  header.format = "sigproc";
  header.source = values.source;
  header.bits = static_cast<Index>(values.required("nbits"));
  header.spectrum_s = values.required("tsamp", settings.spectrum_s);
  if (values.table.empty()) {
    header.channels = static_cast<Index>(values.required("nchans"));
    header.first_channel_mhz = values.required("fch1", settings.first_channel_mhz);
    header.channel_step_mhz = values.required("foff", settings.channel_step_mhz);
  } else {
    result.cautions.push_back(lay_out_band(header, values.table, 0));
    if (const Index channels = whole("nchans", std::ssize(values.table));
        channels != std::ssize(values.table))
      throw InputError(
          fmt::format("its channel table has {} entries, but nchans is {}", values.table.size(), channels));
  }
  header.start_mjd = values["tstart"].value_or(0);
  header.polarisations = whole("nifs", 1);
  if (values["telescope_id"]) header.telescope_id = whole("telescope_id", 0);
  result.cautions.push_back(read_position(values, header));
  header.coarse_size = std::max<Index>(whole("nfpc", 0), 0);
  header.beam_count = whole("nbeams", 0);
  if (whole("ibeam", -1) >= 0) header.beam_number = whole("ibeam", 0);
  // Type 6 is sub-bands, each of which was dedispersed within itself only.
  if (whole("data_type", 0) != 6) header.reference_dm = values["refdm"].value_or(0);
  if (std::isfinite(values.coherent_dm) && values.coherent_dm > 0) header.coherent_dm = values.coherent_dm;
  header.barycentric = whole("barycentric", 0) == 1;
  if (whole("nsamples", 0) > 0) result.claimed_spectra = whole("nsamples", 0);
  if (whole("signed", 0) < 0) result.stated.packing.number = Packing::Number::signed_integer;
  result.finish(settings);
  return result;
}

static std::string encode_header(const Header& header, StreamKeys keys, bool dedispersed) {
  std::string out;
  const auto number = [&](auto value) { out.append(reinterpret_cast<const char*>(&value), sizeof(value)); };
  const auto text = [&](std::string_view value) {
    number(static_cast<std::int32_t>(value.size()));
    out += value;
  };
  const auto integer = [&](std::string_view key, Index value) {
    text(key);
    number(static_cast<std::int32_t>(value));
  };
  const auto real = [&](std::string_view key, double value) {
    text(key);
    number(value);
  };
  text("HEADER_START");
  if (keys.length && std::in_range<std::int32_t>(header.spectra)) integer("nsamples", header.spectra);
  if (header.coherent_dm != 0) {
    text("rawdatafile");
    text(fmt::format("{}{}", kCoherentMark, header.coherent_dm));
  }
  if (keys.repacked) {
    text("rawdatafile");
    text(kRepackedMark);
  }
  text("source_name");
  text(header.source);
  if (header.telescope_id) integer("telescope_id", *header.telescope_id);
  integer("machine_id", 0);
  integer("data_type", dedispersed && header.channels == 1 ? 2 : 1);
  if (dedispersed) {
    real("refdm", header.reference_dm);
    integer("barycentric", header.barycentric ? 1 : 0);
  }
  if (header.ra_deg) real("src_raj", pack_angle(*header.ra_deg / 15));
  if (header.dec_deg) real("src_dej", pack_angle(*header.dec_deg));
  real("tstart", header.start_mjd);
  real("tsamp", header.spectrum_s);
  real("fch1", header.first_channel_mhz);
  real("foff", header.channel_step_mhz);
  integer("nchans", header.channels);
  integer("nifs", header.polarisations);
  integer("nbits", header.bits);
  if (header.sample_type == SampleType::int8 || header.sample_type == SampleType::int16) {
    text("signed");
    number(std::int8_t{-1});
  }
  if (header.beam_number) {
    integer("nbeams", header.beam_count);
    integer("ibeam", *header.beam_number);
  }
  if (header.coarse_size > 0) integer("nfpc", header.coarse_size);
  text("HEADER_END");
  return out;
}

std::string encode_sigproc_header(const Header& header, StreamKeys keys) {
  return encode_header(header, keys, false);
}

std::string encode_dedispersed_header(const Header& header) {
  Header standard = with_plain_source(header);
  standard.telescope_id = header.telescope_id.value_or(0);
  standard.ra_deg = header.ra_deg.value_or(0);
  standard.dec_deg = header.dec_deg.value_or(0);
  standard.coarse_size = 0;
  standard.beam_number.reset();
  standard.polarisations = 1;
  standard.bits = 32;
  standard.sample_type = SampleType::float32;
  return encode_header(standard, {}, true);
}

// SIGPROC takes strings of 1 to 80 bytes, and readers decode them as ASCII.
Header with_plain_source(Header header) {
  header.source = header.source.empty() ? "unknown" : header.source.substr(0, 79);
  std::ranges::replace_if(
      header.source, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
  return header;
}

}  // namespace beamsift::io
