#include "io/formats/packed_header.hpp"

#include <sstream>

#include "io/formats/dada_header.hpp"
#include "io/formats/sigproc_header.hpp"
#include "io/sources/overruling.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/spliced.hpp"

namespace beamsift::io {

void PackedHeader::finish(const HeaderSettings& settings) {
  overrule(header, settings);
  validate(header);
  require_packable(header);
  cautions.push_back(drop_impossible_position(header));
  Packing& packing = stated.packing;
  packing.channels = stored_channels(header);
  packing.products = header.polarisations;
  packing.bits = header.bits;
  if (header.bits == 32) packing.number = Packing::Number::floating;
  if (header.bits < 8) packing.number = Packing::Number::unsigned_integer;
}

std::optional<PackedHeader> parse_stream_header(std::string_view bytes) {
  if (bytes.size() < kSigprocStart.size()) return std::nullopt;
  if (!bytes.starts_with(kSigprocStart)) {
    if (!may_be_dada(bytes))
      throw InputError(
          "it starts with neither a SIGPROC nor a DADA header; `beamsift send` converts other files");
    std::optional<PackedHeader> parsed = parse_dada_header(bytes, {});
    return parsed && parsed->bytes <= std::ssize(bytes) ? parsed : std::nullopt;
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
