#include "io/formats/open.hpp"

#include <fcntl.h>

#include <system_error>

#include "io/file.hpp"
#include "io/formats/hdf5_source.hpp"
#include "io/formats/psrfits_source.hpp"
#include "io/formats/sigproc_source.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::io {

std::unique_ptr<Source> open_source(const std::filesystem::path& path, const SampleSettings& settings) try {
  // Opening a named pipe would wait for a writer.
  if (std::filesystem::is_directory(path)) throw InputError("it is a folder, not a file");
  if (std::filesystem::is_other(path)) throw InputError("it is not a regular file");
  const File file(path, O_RDONLY);
  if (file.size() == 0) throw InputError("the file is empty");

  std::string start(std::min<Index>(file.size(), 16), '\0');
  if (!file.read_at(0, std::as_writable_bytes(std::span(start)))) throw InputError("the file cannot be read");
  if (start.ends_with("HEADER_START")) return open_sigproc(path, settings);
  if (start.starts_with("SIMPLE  =")) return open_psrfits(path, settings);
  if (is_hdf5(path)) return open_hdf5(path, settings);
  throw InputError("it is not a SIGPROC filterbank, HDF5 or PSRFITS file");
} catch (const std::system_error& error) {
  throw InputError(error.code().message());
}

}  // namespace beamsift::io
