#include "io/products/cutouts.hpp"

#include <numeric>
#include <sstream>

#include <fmt/core.h>

#include "io/file.hpp"
#include "io/formats/sigproc_header.hpp"
#include "io/formats/sigproc_writer.hpp"
#include "io/logs/log_index.hpp"
#include "io/logs/output_folder.hpp"
#include "io/products/candidate_mask.hpp"
#include "io/products/group_turns.hpp"
#include "pipeline/core/text.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {
namespace {

constexpr std::string_view kCutouts = "cutouts";
// As your_rfimask.py names such a list.
constexpr std::string_view kMaskExtension = ".bad_chans";
// A full folder is measured again this often, so that it fills again after a user has cleared it. A
// judgement.
constexpr double kRecountS = 60;
// A cut-out is not written if it would leave less than this on the disk for the logs. A judgement.
constexpr Index kLeftFree = 64 * kMebibyte;
// Data that are this far apart, or cut-outs that were made this far apart, count as of different nights.
constexpr std::chrono::hours kNight(12);

// The index remembers each cut-out's claim under this key, so the log need not be read for it, or still be
// there.
std::string claim_key(const std::filesystem::path& path) { return "cutout " + path.stem().string(); }

std::string claim_text(CutoutStore::Claim claim) { return fmt::format("{} {}", claim.priority, claim.mjd); }

// Bounds the queue, whose requests keep their sources open and a stream's samples in memory. A judgement.
constexpr std::size_t kMostCutoutsWaiting = 1000;

// An excerpt in a form that other programs can read. A filterbank cannot mark a missing sample, so such a
// sample gets its channel's mean.
class StoredExcerpt final : public Source {
 public:
  explicit StoredExcerpt(Excerpt excerpt)
      : excerpt_(std::move(excerpt)), header_(with_plain_source(excerpt_.header)) {
    header_.sample_type = stored_type(header_.sample_type, excerpt_.bin);
    header_.bits = 8 * sample_bytes(header_.sample_type);
    header_.polarisations = 1;
    header_.beam_number.reset();
    // your_candmaker.py fails on an angle of zero, which also stands for an unknown one.
    constexpr double kLeastDeg = 1e-6;
    for (std::optional<double>* angle : {&header_.ra_deg, &header_.dec_deg}) {
      if (angle->value_or(0) == 0) *angle = kLeastDeg;
    }
    if (header_.sample_type != SampleType::float32) {
      offset_ = with_sample_type(excerpt_.header.sample_type, [&](auto zero) {
        return -static_cast<float>(std::numeric_limits<decltype(zero)>::lowest()) *
               static_cast<float>(excerpt_.bin);
      });
    }
    if (std::ranges::any_of(excerpt_.samples, [](float sample) { return std::isnan(sample); }))
      fill_missing();
  }

  const Header& header() const override { return header_; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& /*pool*/) override {
    with_sample_type(header_.sample_type, [&](auto zero) {
      for (Index i = 0; i < region.spectra.size(); ++i) {
        const float* row = excerpt_.row(region.spectra.begin + i) + region.channels.begin;
        std::transform(
            row, row + region.channels.size(), reinterpret_cast<decltype(zero)*>(out[i]),
            [offset = offset_](float sample) { return static_cast<decltype(zero)>(sample + offset); });
      }
    });
    return {};
  }

 private:
  void fill_missing() {
    std::vector<double> sums(header_.channels);
    std::vector<double> counts(header_.channels);
    const auto for_each_sample = [&](const auto& visit) {
      for (Index row = 0; row < header_.spectra; ++row) {
        for (Index channel = 0; channel < header_.channels; ++channel)
          visit(excerpt_.row(row)[channel], channel);
      }
    };
    for_each_sample([&](float sample, Index channel) {
      sums[channel] += std::isnan(sample) ? 0 : sample;
      counts[channel] += std::isnan(sample) ? 0 : 1;
    });
    const double overall = std::reduce(sums.begin(), sums.end()) / std::reduce(counts.begin(), counts.end());
    for_each_sample([&](float& sample, Index channel) {
      if (!std::isnan(sample)) return;
      const double mean = counts[channel] > 0 ? sums[channel] / counts[channel] : overall;
      sample = static_cast<float>(header_.sample_type == SampleType::float32 ? mean : std::round(mean));
    });
  }

  Excerpt excerpt_;
  Header header_;
  float offset_ = 0;  // is added to make signed samples unsigned
};

}  // namespace

std::filesystem::path cutout_path(const std::filesystem::path& directory, const std::string& id) {
  return directory / kCutouts / (file_name_for(id) + ".fil");
}

std::filesystem::path mask_path_of(std::filesystem::path cutout) {
  return cutout.replace_extension(kMaskExtension);
}

void CutoutStore::count_files() {
  unranked_.clear();
  used_bytes_ = 0;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(output_.directory() / kCutouts, gone)) {
    // Unfinished files of an earlier run are what a crash left. Those of this run are in `writing_bytes_`.
    if (entry.path().extension() == ".part") {
      if (!counted_) std::filesystem::remove(entry.path(), gone);
      continue;
    }
    if (entry.path().extension() == kMaskExtension) continue;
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
  kept_.emplace(claim.priority, Kept{path, bytes, claim.mjd, std::filesystem::last_write_time(path, gone)});
  kept_bytes_ += bytes;
}

void CutoutStore::forget(ByPriority::iterator kept) {
  output_.index()->remember(claim_key(kept->second.path), std::nullopt);
  kept_bytes_ -= kept->second.bytes;
  kept_.erase(kept);
}

// A file that belongs to no candidate is someone else's. It counts against the budget, and is never removed.
void CutoutStore::rank_files() {
  ranked_ = true;
  const std::shared_ptr<LogIndex> index = output_.index();
  std::set<std::string> to_read;
  std::erase_if(unranked_, [&](const auto& file) {
    const std::filesystem::path& path = file.first;
    if (path.extension() != ".fil") return false;
    Claim claim;
    const bool known =
        !!(std::istringstream(index->recall(claim_key(path)).value_or("")) >> claim.priority >> claim.mjd);
    if (known) keep(path, file.second, claim);
    if (!known) to_read.insert(observation_in_id(path.stem()));
    return known;
  });
  for (const std::string& observation : to_read) {
    GroupTurns turns;
    output_.for_each_candidate(observation, [&](const Candidate& candidate) {
      if (!candidate.is_candidate()) return;
      const Claim claim{turns.priority(candidate), candidate.mjd};
      if (const auto file = unranked_.extract(cutout_path(output_.directory(), candidate.id))) {
        keep(file.key(), file.mapped(), claim);
        index->remember(claim_key(file.key()), claim_text(claim));
      }
    });
  }
}

std::optional<std::vector<CutoutStore::ByPriority::iterator>> CutoutStore::plan_room(Claim claim,
                                                                                     Index bytes) {
  std::error_code unknown;
  if (std::filesystem::space(output_.directory(), unknown).available <
      static_cast<std::uintmax_t>(kLeftFree + bytes))
    return std::nullopt;
  const auto excess = [&] { return used_bytes_ + writing_bytes_ + bytes - budget_bytes_; };
  if (!counted_ || (excess() > 0 && seconds_between(*counted_, time_now()) > kRecountS)) count_files();
  if (excess() > 0 && !ranked_) rank_files();

  const auto tonight = std::filesystem::file_time_type::clock::now() - kNight;
  std::vector<ByPriority::iterator> going;
  std::set<const Kept*> chosen;
  Index lacking = excess();
  const auto choose = [&](ByPriority::iterator kept) {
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
    if (kept == kept_.end() || kept->first >= claim.priority) return std::nullopt;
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
  const std::optional<std::vector<ByPriority::iterator>> going = plan_room(claim, bytes);
  if (!going) return false;
  for (const ByPriority::iterator& kept : *going) {
    std::filesystem::remove(kept->second.path);
    std::filesystem::remove(mask_path_of(kept->second.path));
    used_bytes_ -= kept->second.bytes;
    forget(kept);
  }
  std::filesystem::remove(mask_path_of(path));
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
    if (failed) {
      std::filesystem::remove(mask_path_of(path), failed);
      return;
    }
    used_bytes_ += written;
    keep(path, written, claim);
  });
  std::filesystem::create_directories(path.parent_path());
  write(path);
  return true;
}

CutoutWriter::CutoutWriter(const OutputFolder& output, Index budget_bytes, Index threads)
    : store_(output, budget_bytes) {
  for (Index i = 0; i < threads; ++i)
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

CutoutWriter::~CutoutWriter() {
  workers_.clear();
  outcomes_.sum_up("cut-outs");
}

void CutoutWriter::add(std::vector<Request> requests) {
  const std::lock_guard lock(mutex_);
  for (Request& request : requests) {
    if (!making_.insert(request.id).second) continue;
    const double priority = request.claim.priority;
    waiting_.emplace(priority, std::move(request));
    if (waiting_.size() <= kMostCutoutsWaiting) continue;
    making_.erase(waiting_.extract(std::prev(waiting_.end())).mapped().id);
    outcomes_.add("crowded_out", "over 1,000 cut-outs are waiting, so the weakest candidates get none");
  }
  added_.notify_all();
}

bool CutoutWriter::is_making(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return making_.contains(id);
}

void CutoutWriter::work(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (!added_.wait(lock, stop, [&] { return !waiting_.empty(); })) return;
    const auto strongest = waiting_.extract(waiting_.begin());
    lock.unlock();
    try {
      write(strongest.mapped());
    } catch (const std::exception& error) {
      outcomes_.add("failed", fmt::format("no cut-out for {}: {}", strongest.mapped().id, error.what()));
    }
    lock.lock();
    making_.erase(strongest.mapped().id);
  }
}

void CutoutWriter::write(const Request& request) {
  constexpr Index kHeaderBytes = 512;
  const Cut& cut = request.cut;
  const Index row_bytes =
      cut.region.channels.size() * sample_bytes(stored_type(request.source->header().sample_type, cut.bin));
  const auto over_budget = [&] {
    outcomes_.add("over_budget",
                  "the cut-outs fill output.cutouts_mib or the disk, so weaker candidates get none");
  };
  if (!store_.would_take(request.claim, kHeaderBytes + cut.region.spectra.size() / cut.bin * row_bytes))
    return over_budget();
  Excerpt excerpt(*request.source, cut);
  const Index rows = excerpt.header.spectra;
  if (rows == 0) {
    return outcomes_.add("no_samples", fmt::format("no cut-out for {}: its samples are gone; for a stream, "
                                                   "raise output.cutout_buffer_mib",
                                                   request.id));
  }
  StoredExcerpt stored(std::move(excerpt));
  ThreadPool pool(1);
  // The mask comes first, so that a program that sees the cut-out finds it.
  const auto save = [&](const std::filesystem::path& path) {
    if (!request.mask.empty()) write_file(mask_path_of(path), channel_list(request.mask));
    write_sigproc(path, stored, pool);
  };
  if (!store_.add(request.id, request.claim, kHeaderBytes + rows * row_bytes, save)) return over_budget();
  outcomes_.add("written");
}

}  // namespace beamsift::io
