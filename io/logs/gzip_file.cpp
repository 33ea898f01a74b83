#include "io/logs/gzip_file.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>
#include <zlib.h>

#include <mutex>

namespace beamsift::io {
namespace {

using GzipHandle = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

GzipHandle open_gzip(const std::filesystem::path& path) {
  GzipHandle file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) throw std::system_error(errno, std::generic_category(), path.string());
  return file;
}

std::shared_ptr<File> nameless_file() {
  std::string name = std::filesystem::temp_directory_path() / "beamsift-XXXXXX";
  const int made = mkostemp(name.data(), O_CLOEXEC);
  if (made < 0) throw std::system_error(errno, std::generic_category(), name);
  const std::shared_ptr<void> at_exit(nullptr, [&](void*) {
    unlink(name.c_str());
    close(made);
  });
  return std::make_shared<File>(name, O_RDWR);
}

}  // namespace

std::string first_gzip_line(const std::filesystem::path& path) {
  const GzipHandle file = open_gzip(path);
  std::string line;
  for (int letter = 0; !line.ends_with('\n'); line += static_cast<char>(letter)) {
    if ((letter = gzgetc(file.get())) < 0) return {};
  }
  return line;
}

std::shared_ptr<const File> unpack_gzip(const std::filesystem::path& path) {
  static std::mutex mutex;
  static std::tuple<std::uint64_t, Index, std::chrono::nanoseconds> kept_identity;
  static std::shared_ptr<const File> kept;

  const File packed(path, O_RDONLY);
  const std::tuple identity(packed.inode(), packed.size(), packed.changed());
  const std::lock_guard lock(mutex);
  if (kept && kept_identity == identity) return kept;
  kept.reset();

  const GzipHandle source = open_gzip(path);
  const std::shared_ptr<File> text = nameless_file();
  std::string block(kMebibyte, '\0');
  for (int count = 0; (count = gzread(source.get(), block.data(), block.size())) > 0;)
    text->write(std::string_view(block).substr(0, count));
  int status = Z_OK;
  if (const char* cause = gzerror(source.get(), &status); status != Z_OK)
    spdlog::warn("{}; skipping the rest of it", cause);
  kept_identity = identity;
  return kept = text;
}

}  // namespace beamsift::io
