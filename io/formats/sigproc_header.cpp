#include "io/formats/sigproc_header.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <map>
#include <string_view>
#include <vector>

#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int kMaxStringBytes = 4096;
// Enough for a table of three million channels.
constexpr Index kMaxHeaderBytes = 64 * kMebibyte;

constexpr auto kIntegerKeys = std::to_array<std::string_view>(
    {"telescope_id", "machine_id", "data_type", "barycentric", "pulsarcentric", "nbits", "nsamples", "nchans",
     "nifs", "nbeams", "ibeam", "nbins", "npuls", "nfpc"});
constexpr auto kRealKeys = std::to_array<std::string_view>(
    {"tstart", "tsamp", "fch1", "foff", "az_start", "za_start", "refdm", "period", "src_raj", "src_dej"});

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

  Index bytes() const { return bytes_; }

 private:
  void take(char* out, Index count) {
    if (!in_.read(out, count)) throw InputError("it ends inside its header");
    if ((bytes_ += count) > kMaxHeaderBytes) throw InputError("its header is past the limit of 64 MiB");
  }

  std::istream& in_;
  Index bytes_ = 0;
};

// Angles are packed as ddmmss.s.
double unpack_angle(double packed) {
  const double size = std::abs(packed);
  return std::copysign(
      std::floor(size / 1e4) + std::floor(std::fmod(size, 1e4) / 100) / 60 + std::fmod(size, 100) / 3600,
      packed);
}

double pack_angle(double angle) {
  const double seconds = std::round(std::abs(angle) * 3600e6) / 1e6;
  return std::copysign(std::floor(seconds / 3600) * 1e4 + std::floor(std::fmod(seconds, 3600) / 60) * 100 +
                           std::fmod(seconds, 60),
                       angle);
}

}  // namespace

PackedHeader parse_sigproc_header(std::istream& in) {
  Cursor cursor(in);
  if (cursor.text() != "HEADER_START") throw InputError("it does not start with HEADER_START");
  PackedHeader result;
  Header& header = result.header;
  std::map<std::string, double> values;
  std::vector<double> table;
  for (std::string key = cursor.text(); key != "HEADER_END"; key = cursor.text()) {
    if (std::ranges::count(kIntegerKeys, key) > 0) {
      values[key] = cursor.number<std::int32_t>();
    } else if (std::ranges::count(kRealKeys, key) > 0) {
      values[key] = cursor.number<double>();
    } else if (key == "fchannel") {
      table.push_back(cursor.number<double>());
    } else if (key == "signed") {
      result.signed_flag = cursor.number<std::int8_t>();
    } else if (key == "source_name") {
      const std::string name = cursor.text();
      header.source = name.substr(0, name.find('\0'));
    } else if (key == "rawdatafile") {
      cursor.text();
    } else if (key != "FREQUENCY_START" && key != "FREQUENCY_END") {
      throw InputError(
          fmt::format("its header has the unknown key '{:.40}', whose value cannot be skipped", key));
    }
  }

  const auto required = [&](const char* key) {
    if (!values.contains(key)) throw InputError(fmt::format("its header has no {}", key));
    return values[key];
  };
  header.format = "sigproc";
  if (!table.empty()) values.try_emplace("nchans", table.size());
  header.channels = static_cast<Index>(required("nchans"));
  header.bits = static_cast<Index>(required("nbits"));
  header.spectrum_s = required("tsamp");
  if (table.empty()) {
    header.first_channel_mhz = required("fch1");
    header.channel_step_mhz = required("foff");
  } else {
    set_band(header, table, 0);
    if (std::ssize(table) != header.channels) {
      throw InputError(
          fmt::format("its channel table has {} entries, but nchans is {}", table.size(), header.channels));
    }
  }
  header.start_mjd = values["tstart"];
  if (values.contains("nifs")) header.polarisations = static_cast<Index>(values["nifs"]);
  if (values.contains("telescope_id")) header.telescope_id = static_cast<Index>(values["telescope_id"]);
  if (values.contains("src_raj")) header.ra_deg = 15 * unpack_angle(values["src_raj"]);
  if (values.contains("src_dej")) header.dec_deg = unpack_angle(values["src_dej"]);
  header.coarse_size = static_cast<Index>(std::max(values["nfpc"], 0.0));
  header.beam_count = static_cast<Index>(values["nbeams"]);
  if (values.contains("ibeam") && values["ibeam"] >= 0)
    header.beam_number = static_cast<Index>(values["ibeam"]);
  if (values["nsamples"] > 0) result.claimed_spectra = static_cast<Index>(values["nsamples"]);
  result.bytes = cursor.bytes();

  validate(header);
  require_packable(header);
  return result;
}

std::string encode_sigproc_header(const Header& header) {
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
  text("source_name");
  text(header.source);
  if (header.telescope_id) integer("telescope_id", *header.telescope_id);
  integer("machine_id", 0);
  integer("data_type", 1);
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

}  // namespace beamsift::io
