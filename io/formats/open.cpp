#include "io/formats/open.hpp"

#include <fcntl.h>

#include <fstream>
#include <system_error>

#include "io/formats/dada_header.hpp"
#include "io/formats/hdf5_file.hpp"
#include "io/formats/hdf5_source.hpp"
#include "io/formats/packed_source.hpp"
#include "io/formats/psrfits_layout.hpp"
#include "io/formats/psrfits_source.hpp"
#include "io/formats/sigproc_header.hpp"
#include "io/voltage/raw_header.hpp"

namespace beamsift::io {
namespace {

enum class FileFormat { sigproc, dada, psrfits, hdf5 };

std::string first_bytes(const File& file, Index count) {
  std::string start(std::min(file.size(), count), '\0');
  if (!file.read_at(0, std::as_writable_bytes(std::span(start)))) throw InputError("the file cannot be read");
  return start;
}

FileFormat format_of(const std::filesystem::path& path) {
  // Opening a named pipe would wait for a writer.
  if (std::filesystem::is_directory(path)) throw InputError("it is a folder, not a file");
  if (std::filesystem::is_other(path)) throw InputError("it is not a regular file");
  const File file(path, O_RDONLY);
  // A DADA header has no mark of its own, so NCHAN is looked for within its usual size.
  const std::string start = first_bytes(file, 4096);
  if (start.empty()) throw InputError("the file is empty");
  if (start.starts_with(kSigprocStart)) return FileFormat::sigproc;
  if (start.starts_with("SIMPLE  =")) return FileFormat::psrfits;
  if (is_hdf5(file)) return FileFormat::hdf5;
  if (is_raw_start(start)) throw InputError("it is GUPPI RAW, which holds voltages and no filterbank");
  if (may_be_dada(start) && start.find("NCHAN") != std::string::npos) return FileFormat::dada;
  throw InputError("it is not a SIGPROC filterbank, HDF5, PSRFITS, DADA or GUPPI RAW file");
}

PackedHeader read_packed_header(const std::filesystem::path& path, FileFormat format,
                                const HeaderSettings& settings) {
  if (format == FileFormat::sigproc) {
    std::ifstream in(path, std::ios::binary);
    return parse_sigproc_header(in, settings);
  }
  const std::optional<PackedHeader> parsed =
      parse_dada_header(first_bytes(File(path, O_RDONLY), kMaxStreamHeaderBytes), settings);
  if (!parsed) throw InputError("it ends inside its header");
  return *parsed;
}

}  // namespace

std::unique_ptr<Source> open_source(const std::filesystem::path& path, const SampleSettings& settings) try {
  const FileFormat format = format_of(path);
  if (format == FileFormat::psrfits) return open_psrfits(path, settings);
  if (format == FileFormat::hdf5) return open_hdf5(path, settings);
  return open_packed(path, read_packed_header(path, format, settings.header), settings);
} catch (const std::system_error& error) {
  throw_if_passing(error);
  throw InputError(error.code().message());
}

void throw_if_passing(const std::system_error& error) {
  const std::error_code code = error.code();
  if (code == std::errc::too_many_files_open || code == std::errc::too_many_files_open_in_system ||
      code == std::errc::not_enough_memory)
    throw MemoryError(code.message());
}

std::optional<Header> peek_header(const std::filesystem::path& path, SampleSettings settings) try {
  settings.header.start_mjd.reset();
  const FileFormat format = format_of(path);
  if (format == FileFormat::psrfits) return PsrfitsLayout(FitsFile(path), settings).header;
  if (format == FileFormat::hdf5) return Hdf5File(path).header(settings.header);
  return packed_file_header(read_packed_header(path, format, settings.header), File(path, O_RDONLY).size());
} catch (const std::runtime_error&) {
  return std::nullopt;
}

// An empty file may yet become an input, since writers create a file before they have its header. An HDF5
// file is not opened, because that takes a lock which its writer may need.
UnfinishedFile peek_unfinished(const std::filesystem::path& path, const SampleSettings& settings) try {
  if (std::filesystem::file_size(path) == 0 || format_of(path) == FileFormat::hdf5) return {};
  return {.header = peek_header(path, settings)};
} catch (const std::runtime_error&) {
  return {.may_be_input = false};
}

}  // namespace beamsift::io
