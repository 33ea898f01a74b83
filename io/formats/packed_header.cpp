#include "io/formats/packed_header.hpp"

#include <sstream>

#include "io/formats/dada_header.hpp"
#include "io/formats/sigproc_header.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::io {

std::optional<PackedHeader> parse_stream_header(std::string_view bytes) {
  if (bytes.size() < kSigprocStart.size()) return std::nullopt;
  if (!bytes.starts_with(kSigprocStart)) {
    if (!may_be_dada(bytes))
      throw InputError(
          "it starts with neither a SIGPROC nor a DADA header; `beamsift send` converts other files");
    return parse_dada_header(bytes);
  }
  std::istringstream in{std::string(bytes.substr(0, kMaxStreamHeaderBytes))};
  try {
    return parse_sigproc_header(in);
  } catch (const InputError&) {
    if (!in.eof()) throw;
  }
  if (std::ssize(bytes) >= kMaxStreamHeaderBytes) throw InputError("its header is past the limit of 1 MiB");
  return std::nullopt;
}

}  // namespace beamsift::io
