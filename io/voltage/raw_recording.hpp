#pragma once

// Reads the voltages of a GUPPI RAW recording: one or more files, each a series of headers and blocks.

#include <deque>

#include "io/voltage/raw_header.hpp"

namespace beamsift::io {

// PKTIDX places each block in time, so the files may come in any order, and a jump in it is lost blocks.
// Where blocks overlap, the earlier one's samples are used. A file keeps its blocks up to the first that is
// damaged or cut short.
class RawRecording final : public VoltageSource {
 public:
  // Reads the header of every block. A file that cannot be used is left out, and named in faults(). Throws
  // MemoryError if the process lacks descriptors or memory.
  explicit RawRecording(const std::vector<std::filesystem::path>& paths);

  // If no file could be used, nothing but faults() may be called.
  bool empty() const { return runs_.empty(); }
  // A message for each file that was left out or is damaged, with its name and the cause.
  const std::vector<std::string>& faults() const { return faults_; }
  // The files that give any samples, in order of time.
  std::vector<std::filesystem::path> used_paths() const;

  const VoltageHeader& header() const override { return header_; }
  bool read(Index channel, Range samples, Rows out, ThreadPool& pool) const override;

 private:
  struct Block {
    Index offset;  // of its samples, in bytes
    std::optional<Index> packet;
  };
  struct Part {
    explicit Part(const std::filesystem::path& its_path);

    std::filesystem::path path;
    File file;
    RawHeader first;
    std::vector<Block> blocks;
    std::string early_end;  // why the rest of the file cannot be used, or empty
  };
  // The samples that are taken from one block.
  struct Run {
    Range samples;
    Index block_start;  // the block's own first sample, which may be in the overlap
    const Part* part;
    Index offset;
  };

  // How far PKTIDX rises in each block, or 0 if it does not rise at all.
  static Index packet_step(const std::vector<Part*>& parts);
  void place_blocks(const std::vector<Part*>& parts, Index step);
  bool read_run(const Run& run, Index series, Range samples, std::byte* out) const;

  std::deque<Part> parts_;
  std::vector<Run> runs_;  // in order of time
  std::vector<std::string> faults_;
  VoltageHeader header_;
  Index block_samples_ = 0;
  bool time_major_ = false;
};

}  // namespace beamsift::io
