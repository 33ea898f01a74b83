#include "io/products/cutout_store.hpp"

#include "io/logs/log_tail.hpp"
#include "pipeline/data/text.hpp"

namespace beamsift::io {
namespace {

constexpr std::string_view kCutouts = "cutouts";
// So that a full folder that is cleared by hand fills again.
constexpr double kRecountS = 60;
// On the disk, for the logs.
constexpr Index kLeftFree = 64 * kMebibyte;

}  // namespace

std::filesystem::path cutout_path(const std::filesystem::path& directory, const std::string& id) {
  return directory / kCutouts / (file_name_for(id) + ".fil");
}

void CutoutStore::count_files() {
  unranked_.clear();
  used_bytes_ = 0;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(directory_ / kCutouts, gone)) {
    // Those of an earlier run are what a crash left, and this run's are counted as they are written.
    if (entry.path().extension() == ".part") {
      if (!counted_) std::filesystem::remove(entry.path(), gone);
      continue;
    }
    const auto bytes = static_cast<Index>(entry.file_size(gone));
    if (!gone) used_bytes_ += unranked_[entry.path()] = bytes;
  }
  std::erase_if(kept_, [&](const auto& entry) { return unranked_.erase(entry.second.path) == 0; });
  counted_ = time_now();
}

// A file that no line names is someone else's. It counts, and stays.
void CutoutStore::rank_files() {
  ranked_ = true;
  if (unranked_.empty()) return;
  LogTail(directory_).poll([&](const LoggedLine& line, std::string_view /*text*/) {
    if (!line.candidate()) return;
    if (const auto file = unranked_.extract(cutout_path(directory_, line.id)))
      kept_.emplace(line.snr, Kept{file.key(), file.mapped()});
  });
}

std::optional<CutoutStore::BySnr::iterator> CutoutStore::plan_room(double snr, Index bytes) {
  std::error_code unknown;
  if (std::filesystem::space(directory_, unknown).available < static_cast<std::uintmax_t>(kLeftFree + bytes))
    return std::nullopt;
  const auto excess = [&] { return used_bytes_ + writing_bytes_ + bytes - budget_bytes_; };
  if (!counted_ || (excess() > 0 && seconds_between(*counted_, time_now()) > kRecountS)) count_files();
  if (excess() > 0 && !ranked_) rank_files();
  auto next = kept_.begin();
  for (Index lacking = excess(); lacking > 0; lacking -= next++->second.bytes) {
    if (next == kept_.end() || next->first >= snr) return std::nullopt;
  }
  return next;
}

bool CutoutStore::would_take(double snr, Index bytes) {
  const std::lock_guard lock(mutex_);
  return plan_room(snr, bytes).has_value();
}

bool CutoutStore::add(const std::string& id, double snr, Index bytes,
                      const std::function<void(const std::filesystem::path&)>& write) {
  const std::filesystem::path path = cutout_path(directory_, id);
  std::unique_lock lock(mutex_);
  const std::optional<BySnr::iterator> end = plan_room(snr, bytes);
  if (!end) return false;
  for (; kept_.begin() != *end; kept_.erase(kept_.begin())) {
    std::filesystem::remove(kept_.begin()->second.path);
    used_bytes_ -= kept_.begin()->second.bytes;
  }
  writing_bytes_ += bytes;
  lock.unlock();
  const std::shared_ptr<void> at_exit(nullptr, [&](void*) {
    lock.lock();
    writing_bytes_ -= bytes;
    std::error_code failed;
    std::filesystem::remove(path.string() + ".part", failed);
    const auto written = static_cast<Index>(std::filesystem::file_size(path, failed));
    if (failed) return;
    used_bytes_ += written;
    kept_.emplace(snr, Kept{path, written});
  });
  std::filesystem::create_directories(path.parent_path());
  write(path);
  return true;
}

}  // namespace beamsift::io
