#include "io/formats/sigproc_writer.hpp"

#include <fcntl.h>

#include "io/file.hpp"
#include "io/formats/sigproc_header.hpp"

namespace beamsift::io {

void write_sigproc(const std::filesystem::path& path, Source& source, ThreadPool& pool) {
  // This bounds the memory to 64 MiB of floats.
  constexpr Index kBatchSamples = Index{1} << 24;
  const Header& header = source.header();
  const Index width = std::min(header.channels, kBatchSamples);
  const Index height = std::min(header.spectra, kBatchSamples / width);
  const Index bytes = sample_bytes(header.sample_type);
  std::vector<std::byte> samples(height * width * bytes);

  const std::filesystem::path partial = path.string() + ".part";
  File file(partial, O_WRONLY | O_CREAT | O_TRUNC);
  // Other programs expect a telescope and a position, and would stop at nfpc.
  Header standard = header;
  standard.telescope_id = header.telescope_id.value_or(0);
  standard.ra_deg = header.ra_deg.value_or(0);
  standard.dec_deg = header.dec_deg.value_or(0);
  standard.coarse_size = 0;
  file.write(encode_sigproc_header(standard));
  for (Index spectrum = 0; spectrum < header.spectra; spectrum += height) {
    for (Index channel = 0; channel < header.channels; channel += width) {
      const Region region{{spectrum, std::min(spectrum + height, header.spectra)},
                          {channel, std::min(channel + width, header.channels)}};
      const Index row_bytes = region.channels.size() * bytes;
      source.read(region, {samples.data(), row_bytes}, pool);
      file.write(
          std::string_view(reinterpret_cast<const char*>(samples.data()), region.spectra.size() * row_bytes));
    }
  }
  std::filesystem::rename(partial, path);
}

}  // namespace beamsift::io
