#include "io/logs/logged_settings.hpp"

#include <boost/algorithm/hex.hpp>

namespace beamsift::io {
namespace {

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
