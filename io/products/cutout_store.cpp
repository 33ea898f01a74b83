#include "io/products/cutout_store.hpp"

#include <fmt/core.h>

#include <set>
#include <sstream>

#include "io/logs/log_index.hpp"
#include "io/logs/output_folder.hpp"
#include "pipeline/core/text.hpp"

namespace beamsift::io {
namespace {

constexpr std::string_view kCutouts = "cutouts";
// So that a full folder that is cleared by hand fills again.
constexpr double kRecountS = 60;
// On the disk, for the logs.
constexpr Index kLeftFree = 64 * kMebibyte;
// Data that are this far apart, or cut-outs that were made this far apart, are of different nights.
constexpr std::chrono::hours kNight(12);

// The index remembers each cut-out's claim, so that the log need not be read for it, or still be there.
std::string claim_key(const std::filesystem::path& path) { return "cutout " + path.stem().string(); }

std::string claim_text(CutoutStore::Claim claim) { return fmt::format("{} {}", claim.snr, claim.mjd); }

}  // namespace

std::filesystem::path cutout_path(const std::filesystem::path& directory, const std::string& id) {
  return directory / kCutouts / (file_name_for(id) + ".fil");
}

void CutoutStore::count_files() {
  unranked_.clear();
  used_bytes_ = 0;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(output_.directory() / kCutouts, gone)) {
    // Those of an earlier run are what a crash left, and this run's are counted as they are written.
    if (entry.path().extension() == ".part") {
      if (!counted_) std::filesystem::remove(entry.path(), gone);
      continue;
    }
    const auto bytes = static_cast<Index>(entry.file_size(gone));
    if (!gone) used_bytes_ += unranked_[entry.path()] = bytes;
  }
  for (auto kept = kept_.begin(); kept != kept_.end();) {
    if (const auto one = kept++; unranked_.erase(one->second.path) == 0) forget(one);
  }
  counted_ = time_now();
}

void CutoutStore::keep(const std::filesystem::path& path, Index bytes, Claim claim) {
  std::error_code gone;
  kept_.emplace(claim.snr, Kept{path, bytes, claim.mjd, std::filesystem::last_write_time(path, gone)});
  kept_bytes_ += bytes;
}

void CutoutStore::forget(BySnr::iterator kept) {
  output_.index()->remember(claim_key(kept->second.path), std::nullopt);
  kept_bytes_ -= kept->second.bytes;
  kept_.erase(kept);
}

// A file that no candidate has named is someone else's. It counts, and stays.
void CutoutStore::rank_files() {
  ranked_ = true;
  const std::shared_ptr<LogIndex> index = output_.index();
  std::set<std::string> to_read;
  std::erase_if(unranked_, [&](const auto& file) {
    const std::filesystem::path& path = file.first;
    if (path.extension() != ".fil") return false;
    Claim claim;
    const bool known =
        !!(std::istringstream(index->recall(claim_key(path)).value_or("")) >> claim.snr >> claim.mjd);
    if (known) keep(path, file.second, claim);
    if (!known) to_read.insert(observation_in_id(path.stem()));
    return known;
  });
  for (const std::string& observation : to_read) {
    output_.for_each_candidate(observation, [&](const Candidate& line) {
      if (!line.is_candidate()) return;
      if (const auto file = unranked_.extract(cutout_path(output_.directory(), line.id))) {
        keep(file.key(), file.mapped(), {line.snr, line.mjd});
        index->remember(claim_key(file.key()), claim_text({line.snr, line.mjd}));
      }
    });
  }
}

std::optional<std::vector<CutoutStore::BySnr::iterator>> CutoutStore::plan_room(Claim claim, Index bytes) {
  std::error_code unknown;
  if (std::filesystem::space(output_.directory(), unknown).available <
      static_cast<std::uintmax_t>(kLeftFree + bytes))
    return std::nullopt;
  const auto excess = [&] { return used_bytes_ + writing_bytes_ + bytes - budget_bytes_; };
  if (!counted_ || (excess() > 0 && seconds_between(*counted_, time_now()) > kRecountS)) count_files();
  if (excess() > 0 && !ranked_) rank_files();

  const auto tonight = std::filesystem::file_time_type::clock::now() - kNight;
  std::vector<BySnr::iterator> going;
  std::set<const Kept*> chosen;
  Index lacking = excess();
  const auto choose = [&](BySnr::iterator kept) {
    if (!chosen.insert(&kept->second).second) return;
    going.push_back(kept);
    lacking -= kept->second.bytes;
  };
  Index as_strong = kept_bytes_;
  for (auto kept = kept_.begin(); lacking > 0 && as_strong > budget_bytes_ / 2;
       as_strong -= kept++->second.bytes) {
    const std::chrono::duration<double> apart(std::abs(kept->second.mjd - claim.mjd) * kDaySeconds);
    if (apart > kNight || kept->second.written < tonight) choose(kept);
  }
  for (auto kept = kept_.begin(); lacking > 0; ++kept) {
    if (kept == kept_.end() || kept->first >= claim.snr) return std::nullopt;
    choose(kept);
  }
  return going;
}

bool CutoutStore::would_take(Claim claim, Index bytes) {
  const std::lock_guard lock(mutex_);
  return plan_room(claim, bytes).has_value();
}

bool CutoutStore::add(const std::string& id, Claim claim, Index bytes,
                      const std::function<void(const std::filesystem::path&)>& write) {
  const std::filesystem::path path = cutout_path(output_.directory(), id);
  std::unique_lock lock(mutex_);
  const std::optional<std::vector<BySnr::iterator>> going = plan_room(claim, bytes);
  if (!going) return false;
  for (const BySnr::iterator& kept : *going) {
    std::filesystem::remove(kept->second.path);
    used_bytes_ -= kept->second.bytes;
    forget(kept);
  }
  if (std::filesystem::remove(path)) count_files();
  output_.index()->remember(claim_key(path), claim_text(claim));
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
    keep(path, written, claim);
  });
  std::filesystem::create_directories(path.parent_path());
  write(path);
  return true;
}

}  // namespace beamsift::io
