#include "io/voltage/raw_recording.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "io/formats/open.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {
namespace {

// A recording may span this many times the blocks that it has, and kSpareBlocks more. A longer jump is taken
// for a damaged PKTIDX, since the search would go through all the time that it claims. Both are judgements.
constexpr Index kMostSpan = 16;
constexpr Index kSpareBlocks = 1024;

const std::filesystem::path& require_raw(const std::filesystem::path& path) {
  // Opening a named pipe would wait for a writer.
  if (std::filesystem::is_other(path)) throw InputError("it is not a regular file");
  if (File(path, O_RDONLY).size() == 0) throw InputError("the file is empty");
  if (!is_raw(path)) throw InputError("it is not GUPPI RAW, as the other files of its observation are");
  return path;
}

// Where the header after a block starts. Only some recorders pad the block for direct I/O, and they pad with
// zeros, with which no header starts.
Index next_raw_header(const File& file, const RawHeader& header, Index block_offset) {
  const Index end = block_offset + header.block_bytes();
  std::byte next{};
  const bool padded = header.direct_io() && file.read_at(end, {&next, 1}) && next == std::byte{0};
  return padded ? block_offset + round_up(header.block_bytes(), kDirectIoBytes) : end;
}

}  // namespace

RawRecording::Part::Part(const std::filesystem::path& its_path)
    : path(its_path), file(require_raw(its_path), O_RDONLY), first(file, 0) {
  first.overlap();  // checks the shape of a block
  const Index size = file.size();
  for (Index offset = 0; offset < size && early_end.empty();) {
    try {
      const RawHeader own(file, offset);
      if (const char* key = own.difference_from(first)) throw InputError(fmt::format("its {} changes", key));
      if (offset + own.bytes() + own.block_bytes() > size) throw InputError("the file ends inside a block");
      blocks.push_back({offset + own.bytes(), own.packet_index()});
      offset = next_raw_header(file, own, blocks.back().offset);
    } catch (const InputError& error) {
      if (blocks.empty()) throw;
      early_end = fmt::format("{} at byte {}", error.what(), offset);
    }
  }
}

RawRecording::RawRecording(const std::vector<std::filesystem::path>& paths) {
  for (const std::filesystem::path& path : paths) {
    try {
      parts_.emplace_back(path);
    } catch (const InputError& error) {
      faults_.push_back(fmt::format("{}: {}", path.string(), error.what()));
    } catch (const std::system_error& error) {
      throw_if_passing(error);
      faults_.push_back(fmt::format("{}: {}", path.string(), error.code().message()));
    }
  }
  if (parts_.empty()) return;
  std::vector<Part*> order;
  for (Part& part : parts_) order.push_back(&part);
  std::ranges::sort(order, {},
                    [](const Part* part) { return std::tie(part->blocks.front().packet, part->path); });
  const RawHeader& first = order.front()->first;
  std::erase_if(order, [&](const Part* part) {
    const char* key = part->first.difference_from(first);
    if (key != nullptr)
      faults_.push_back(fmt::format("{}: its {} is not the first file's", part->path.string(), key));
    return key != nullptr;
  });
  header_ = first.voltages();
  block_samples_ = first.block_samples();
  time_major_ = first.time_major();
  const Index step = packet_step(order);
  header_.start_mjd = first.start_mjd(std::max<Index>(step, 1));
  place_blocks(order, step);
}

// Unless a header says, it is the least rise from one block to the next.
Index RawRecording::packet_step(const std::vector<Part*>& parts) {
  Index least = 0;
  std::optional<Index> before;
  for (const Part* part : parts) {
    for (const Block& block : part->blocks) {
      const Index rise = before && block.packet ? *block.packet - *before : 0;
      if (rise > 0 && (least == 0 || rise < least)) least = rise;
      before = block.packet;
    }
  }
  return parts.front()->first.packets_per_block().value_or(least);
}

void RawRecording::place_blocks(const std::vector<Part*>& parts, Index step) {
  const Index fresh_samples = block_samples_ - parts.front()->first.overlap();
  const std::optional<Index> origin = parts.front()->blocks.front().packet;
  Index span = kSpareBlocks;
  for (const Part* part : parts) span += kMostSpan * std::ssize(part->blocks);
  Index next = 0;  // the number of the first block that is not placed yet
  for (Part* part : parts) {
    for (const Block& block : part->blocks) {
      const bool counted = step > 0 && origin && block.packet;
      const Index number = counted ? (*block.packet - *origin) / step : next;
      if (number < next || number >= span || (counted && (*block.packet - *origin) % step != 0)) {
        part->early_end =
            fmt::format("its PKTIDX of {} does not follow the blocks before it", block.packet.value_or(0));
        break;
      }
      const Index start = number * fresh_samples;
      if (start > header_.samples) header_.lost.push_back({header_.samples, start});
      runs_.push_back(
          {{std::max(start, header_.samples), start + block_samples_}, start, part, block.offset});
      header_.samples = start + block_samples_;
      next = number + 1;
    }
    header_.early_end = part->early_end;
    if (!part->early_end.empty())
      faults_.push_back(fmt::format("{}: {}", part->path.string(), part->early_end));
  }
}

std::vector<std::filesystem::path> RawRecording::used_paths() const {
  std::vector<std::filesystem::path> paths;
  for (const Run& run : runs_) {
    if (paths.empty() || paths.back() != run.part->path) paths.push_back(run.part->path);
  }
  return paths;
}

// `series` counts over [antenna][channel].
bool RawRecording::read_run(const Run& run, Index series, Range samples, std::byte* out) const {
  const Index bytes = header_.sample_bytes();
  const Index first = samples.begin - run.block_start;
  if (!time_major_) {
    return run.part->file.read_at(run.offset + (series * block_samples_ + first) * bytes,
                                  std::span(out, samples.size() * bytes));
  }
  const Index time_bytes = header_.antennas * header_.channels * bytes;
  std::vector<std::byte> all(samples.size() * time_bytes);
  if (!run.part->file.read_at(run.offset + first * time_bytes, all)) return false;
  for (Index i = 0; i < samples.size(); ++i)
    std::copy_n(&all[i * time_bytes + series * bytes], bytes, out + i * bytes);
  return true;
}

bool RawRecording::read(Index channel, Range samples, Rows out, ThreadPool& pool) const {
  const auto first =
      std::ranges::upper_bound(runs_, samples.begin, {}, [](const Run& run) { return run.samples.end; });
  const auto end =
      std::ranges::lower_bound(runs_, samples.end, {}, [](const Run& run) { return run.samples.begin; });
  std::atomic<bool> whole = true;
  pool.for_each((end - first) * header_.antennas, 1, [&](Index task) {
    const Run& run = first[task / header_.antennas];
    const Index antenna = task % header_.antennas;
    const Range own = run.samples.within(samples);
    if (!read_run(run, antenna * header_.channels + channel, own,
                  out[antenna] + (own.begin - samples.begin) * header_.sample_bytes()))
      whole = false;
  });
  return whole;
}

}  // namespace beamsift::io
