#pragma once

// The header of one block of a GUPPI RAW file: 80-byte cards of `KEY = value`, the last of which is END.

#include <filesystem>
#include <map>

#include "io/file.hpp"
#include "pipeline/voltage/voltages.hpp"

namespace beamsift::io {

constexpr Index kRawCardBytes = 80;
// With DIRECTIO, a header is padded to a multiple of this. Some recorders pad the block too.
constexpr Index kDirectIoBytes = 512;

// Whether these first bytes of a file are GUPPI RAW's cards.
bool is_raw_start(std::string_view start);
// Whether the path names a regular file that starts so. It does not throw.
bool is_raw(const std::filesystem::path& path);
// STEM of STEM.0000.raw, with its folder, or nothing for any other name.
std::optional<std::filesystem::path> raw_stem(const std::filesystem::path& path);

// A value that is needed, and is missing or malformed, throws InputError with its key.
class RawHeader {
 public:
  // Reads the header at that byte of the file. Throws InputError if none starts there, or if it has no end.
  RawHeader(const File& file, Index offset);

  // The header's own size, with its padding.
  Index bytes() const { return bytes_; }
  bool direct_io() const { return number("DIRECTIO", 0) != 0; }
  Index block_bytes() const;
  // The samples of each channel in a block, and how many of them recur at the start of the next.
  Index block_samples() const;
  Index overlap() const { return integer("OVERLAP", {0, block_samples()}, 0); }
  // Whether a block is [time][antenna][channel], and not [antenna][channel][time].
  bool time_major() const { return text("PKTFMT") == "SIMPLE"; }
  std::optional<Index> packet_index() const;
  // How far PKTIDX rises in each block, if the header says.
  std::optional<Index> packets_per_block() const;

  // All of the recording's header but its start and its length.
  VoltageHeader voltages() const;
  // When this block starts, if PKTIDX rises by `step` in each, or 0 if the header does not say.
  double start_mjd(Index step) const;
  // The first key that describes the samples and has another value in `other`, or null.
  const char* difference_from(const RawHeader& other) const;

  // Without quotes and padding; empty if the key is absent.
  std::string text(const std::string& key) const;

 private:
  bool has(const std::string& key) const { return !text(key).empty(); }
  double number(const std::string& key, std::optional<double> usual = {}) const;
  Index integer(const std::string& key, Range allowed, std::optional<Index> usual = {}) const;
  [[noreturn]] void refuse(const std::string& key, const std::string& expected) const;

  std::map<std::string, std::string> values_;
  Index bytes_ = 0;
};

}  // namespace beamsift::io
