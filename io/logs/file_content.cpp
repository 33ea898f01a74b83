#include "io/logs/file_content.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <xxhash.h>

#include <mutex>
#include <set>

#include "io/file.hpp"
#include "io/logs/observation.hpp"
#include "io/voltage/raw_header.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {
namespace {

// A file's digest is the digest of its pieces' digests, so that threads can share the work. Stored digests
// depend on this size.
constexpr Index kDigestPieceBytes = kMebibyte;

std::string hash_text(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

// A file's first bytes, which are sought in the rest of it. Every header that one program writes starts
// alike, so these bytes come again only where files were put together, as by `cat`.
struct HeaderMark {
  explicit HeaderMark(const File& file) {
    constexpr std::size_t kMarkBytes = 16;
    std::string start(std::min(file.size(), kMebibyte), '\0');
    if (!file.read_at(0, std::as_writable_bytes(std::span(start)))) return;
    bytes = start.substr(0, kMarkBytes);
    // A header of text may repeat its own start, so the search begins after that text. A mark of only a few
    // different bytes could occur among the samples by chance, so it is not used. GUPPI RAW has a header
    // before every block.
    const std::size_t padding = start.find('\0');
    from = padding < kMarkBytes || start.starts_with("SIMPLE") ? 1 : std::ssize(start.substr(0, padding));
    constexpr std::size_t kFewestLetters = 4;
    if (std::set(bytes.begin(), bytes.end()).size() < kFewestLetters || start.starts_with("\x89HDF") ||
        is_raw_start(start))
      bytes.clear();
  }

  // Returns the file offset of the mark, if it is in this piece of the file, which starts at `offset`.
  std::optional<Index> find(std::span<const std::byte> piece, Index offset) const {
    const std::span<const std::byte> rest =
        piece.subspan(std::clamp<Index>(from - offset, 0, std::ssize(piece)));
    const void* found =
        bytes.empty() ? nullptr : memmem(rest.data(), rest.size(), bytes.data(), bytes.size());
    return found != nullptr ? std::optional(offset + (static_cast<const std::byte*>(found) - piece.data()))
                            : std::nullopt;
  }

  std::string bytes;  // empty if there is none to look for
  Index from = 0;     // the file offset from which the mark is sought
};

}  // namespace

FileStamp::FileStamp(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return;
  inode = status.st_ino;
  size = status.st_size;
  digest = hash_text(std::as_bytes(std::span<const char>(
                         fmt::format("{}|{} {} {} {} {} {}", full_path(path).string(), inode, status.st_size,
                                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                                     status.st_ctim.tv_nsec))))
               .substr(0, 16);
  // Linux moves files' times on every 10 ms or less, and some file systems keep only every other second.
  const std::chrono::nanoseconds tick = std::chrono::milliseconds(status.st_ctim.tv_nsec == 0 ? 2000 : 11);
  const auto changed =
      std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
  reliable = std::chrono::system_clock::now().time_since_epoch() - changed > tick;
}

std::string content_digest(const std::filesystem::path& path, ThreadPool& pool,
                           const std::function<void()>& step) try {
  // A thread reads this many pieces in a row, which keeps a disk's read-ahead at work.
  constexpr Index kPiecesInARow = 32;
  const File file(path, O_RDONLY);
  const Index size = file.size();
  std::vector<XXH128_canonical_t> hashes(ceil_div(size, kDigestPieceBytes));
  const HeaderMark mark(file);
  std::mutex mutex;
  Index second_header = size;
  pool.for_ranges(std::ssize(hashes), kPiecesInARow, [&](Range pieces) {
    if (step) step();
    std::vector<std::byte> bytes;
    for (Index piece = pieces.begin; piece < pieces.end; ++piece) {
      const Index offset = piece * kDigestPieceBytes;
      bytes.resize(std::min(kDigestPieceBytes + std::ssize(mark.bytes), size - offset));
      // An unreadable piece is no error here: the search will report it, and search the rest.
      if (!file.read_at(offset, bytes)) bytes.clear();
      XXH128_canonicalFromHash(&hashes[piece],
                               XXH3_128bits(bytes.data(), std::min(std::ssize(bytes), kDigestPieceBytes)));
      if (const std::optional<Index> found = mark.find(bytes, offset)) {
        const std::lock_guard lock(mutex);
        second_header = std::min(second_header, *found);
      }
    }
  });
  return hash_text(std::as_bytes(std::span(hashes))) +
         (second_header < size ? fmt::format("@{}", second_header) : "");
} catch (const std::system_error& error) {
  throw InputError(error.code().message());
}

std::string second_header_fault(const std::string& content) {
  const std::size_t mark = content.find('@');
  if (mark == std::string::npos) return {};
  return fmt::format(
      "another header starts at byte {}; split it there, or for SIGPROC or DADA use `beamsift search - < "
      "FILE`",
      content.substr(mark + 1));
}

std::string content_digest(Source& source, ThreadPool& pool, const std::function<void()>& step) {
  constexpr Index kPieceSamples = Index{1} << 22;
  const Header& header = source.header();
  const Index width = std::min(header.channels, kPieceSamples);
  std::string hashes;
  for (Index spectrum = 0; spectrum < header.spectra; spectrum += kPieceSamples / width) {
    for (Index channel = 0; channel < header.channels; channel += width) {
      if (step) step();
      const Region piece{Range{spectrum, spectrum + kPieceSamples / width}.within({0, header.spectra}),
                         Range{channel, channel + width}.within({0, header.channels})};
      const Index row_bytes = piece.channels.size() * sample_bytes(header.sample_type);
      std::vector<std::byte> bytes(piece.spectra.size() * row_bytes);
      source.read(piece, {bytes.data(), row_bytes}, pool);
      hashes += hash_text(bytes);
    }
  }
  return hash_text(std::as_bytes(std::span(hashes)));
}

std::string recording_digest(const Header& header, Index spectra,
                             const std::function<bool(Region, Rows)>& read) {
  // This many samples tell recordings apart even at one bit each. Stored digests depend on the number.
  constexpr Index kSamples = 1024;
  const Index width = std::min(header.channels, kSamples);
  const Range channels = Range{0, width}.shifted((header.channels - width) / 2);
  const Index rows = kSamples / width;
  const Index row_bytes = width * sample_bytes(header.sample_type);
  std::vector<std::byte> bytes(rows * row_bytes);
  // A recorder may start with zeros, so each try looks about twice as far into the data.
  for (Index first = 0; first + rows <= spectra; first = 2 * first + rows) {
    if (read({{first, first + rows}, channels}, {bytes.data(), row_bytes}) &&
        !std::equal(bytes.begin() + sample_bytes(header.sample_type), bytes.end(), bytes.begin()))
      return hash_text(bytes).substr(0, 16);
  }
  return {};
}

}  // namespace beamsift::io
