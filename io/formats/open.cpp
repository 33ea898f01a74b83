#include "io/formats/open.hpp"

#include <fcntl.h>

#include <fstream>
#include <system_error>

#include "io/file.hpp"
#include "io/formats/dada_header.hpp"
#include "io/formats/hdf5_source.hpp"
#include "io/formats/packed_source.hpp"
#include "io/formats/psrfits_source.hpp"
#include "io/formats/sigproc_header.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::io {

std::unique_ptr<Source> open_source(const std::filesystem::path& path, const SampleSettings& settings) try {
  // Opening a named pipe would wait for a writer.
  if (std::filesystem::is_directory(path)) throw InputError("it is a folder, not a file");
  if (std::filesystem::is_other(path)) throw InputError("it is not a regular file");
  const File file(path, O_RDONLY);
  if (file.size() == 0) throw InputError("the file is empty");

  const auto first = [&](Index bytes) {
    std::string start(std::min(file.size(), bytes), '\0');
    if (!file.read_at(0, std::as_writable_bytes(std::span(start))))
      throw InputError("the file cannot be read");
    return start;
  };
  const std::string start = first(4096);
  if (start.starts_with(kSigprocStart)) {
    std::ifstream in(path, std::ios::binary);
    return open_packed(path, parse_sigproc_header(in), settings);
  }
  if (start.starts_with("SIMPLE  =")) return open_psrfits(path, settings);
  if (is_hdf5(path)) return open_hdf5(path, settings);
  if (may_be_dada(start) && start.find("NCHAN") != std::string::npos) {
    const std::optional<PackedHeader> parsed = parse_dada_header(first(kMaxStreamHeaderBytes));
    if (!parsed) throw InputError("it ends inside its header");
    return open_packed(path, *parsed, settings);
  }
  throw InputError("it is not a SIGPROC filterbank, HDF5, PSRFITS or DADA file");
} catch (const std::system_error& error) {
  throw InputError(error.code().message());
}

}  // namespace beamsift::io
