#include "io/products/cutout_writer.hpp"

#include <numeric>

#include "io/formats/sigproc_writer.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {
namespace {

constexpr std::size_t kMostCutoutsWaiting = 1000;

// An excerpt as other programs can read it. A filterbank cannot mark a missing sample, so that gets its
// channel's mean.
class StoredExcerpt final : public Source {
 public:
  explicit StoredExcerpt(Excerpt excerpt) : excerpt_(std::move(excerpt)), header_(excerpt_.header) {
    header_.sample_type = stored_type(header_.sample_type, excerpt_.bin);
    header_.bits = 8 * sample_bytes(header_.sample_type);
    header_.polarisations = 1;
    header_.beam_number.reset();
    // your_candmaker.py fails on an angle of zero, which also stands for an unknown one.
    constexpr double kLeastDeg = 1e-6;
    for (std::optional<double>* angle : {&header_.ra_deg, &header_.dec_deg}) {
      if (angle->value_or(0) == 0) *angle = kLeastDeg;
    }
    // SIGPROC takes strings of 1 to 80 bytes, and readers decode them as ASCII.
    header_.source = header_.source.empty() ? "unknown" : header_.source.substr(0, 79);
    std::ranges::replace_if(
        header_.source, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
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
  float offset_ = 0;  // that makes signed samples unsigned
};

}  // namespace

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
    const double snr = request.claim.snr;
    waiting_.emplace(snr, std::move(request));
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
  const auto save = [&](const std::filesystem::path& path) { write_sigproc(path, stored, pool); };
  if (!store_.add(request.id, request.claim, kHeaderBytes + rows * row_bytes, save)) return over_budget();
  outcomes_.add("written");
}

}  // namespace beamsift::io
