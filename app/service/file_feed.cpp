#include "app/service/file_feed.hpp"

#include "io/formats/packed_source.hpp"
#include "io/sources/converted_source.hpp"
#include "library/content.hpp"

namespace beamsift::app {
namespace {

std::vector<Header> open_ended_headers(const Inputs& inputs) {
  std::vector<Header> headers;
  for (const Source* source : inputs.sources()) headers.emplace_back(source->header()).spectra = kOpenEnded;
  return headers;
}

}  // namespace

FileFeed::FileFeed(const Inputs& first, std::deque<Piece> pieces, PieceQueue& queue, LeadOut lead_out,
                   Recogniser& recogniser)
    : Feed(first.paths().front().string() + " and what continues it", open_ended_headers(first)),
      first_(first),
      waiting_(std::move(pieces)),
      queue_(queue),
      lead_out_(std::move(lead_out)),
      recogniser_(recogniser),
      start_mjd_(waiting_.front().header.start_mjd),
      placed_(beams()) {}

void FileFeed::start(const Job& job) {
  job_ = &job;
  take(first_, std::move(waiting_.front()));
  waiting_.pop_front();
  // The id comes from all the waiting pieces, since the first may also be part of another observation.
  while (!waiting_.empty() && open_next()) {
  }
  if (report_.interrupted) throw StoppedEarly();
  observation_->headers.assign(headers_.begin(), headers_.end());
  observation_->id = recogniser_.id_by_content(first_, *observation_, true);
}

void FileFeed::take(const Inputs& inputs, Piece piece) {
  io::Observation own = inputs.observation(job_->settings);
  recogniser_.read_content(inputs, own, *job_);
  if (!observation_) {
    observation_ = own;
  } else {
    for (const auto member : {&io::Observation::inputs, &io::Observation::content, &io::Observation::stamps,
                              &io::Observation::recordings})
      std::ranges::copy(own.*member, std::back_inserter((*observation_).*member));
  }
  std::ranges::copy(inputs.errors(), std::back_inserter(report_.errors));
  const double from_s = (piece.header.start_mjd - start_mjd_) * kDaySeconds;
  const Index origin = std::llround(from_s / piece.header.spectrum_s);
  Index end = origin + piece.header.spectra;
  for (Index beam = 0; beam < beams(); ++beam) {
    std::shared_ptr<Source> source = inputs.shared_sources()[beam];
    if (const std::string fault = io::second_header_fault(own.content[beam]); !fault.empty()) {
      report_.errors.push_back(own.inputs[beam] + ": " + fault);
      continue;
    }
    if (source) source = as_type(std::move(source), headers_[beam].sample_type);
    if (!source || source->header().channels != headers_[beam].channels) continue;
    std::vector<PlacedSource>& placed = placed_[beam];
    if (!placed.empty()) io::mend_seam(*placed.back().source, *source);
    observation_->pointings->add(beam, from_s, source->header());
    placed.emplace_back(std::move(source), origin, placed.empty() ? nullptr : &placed.back(), true);
    end = std::max(end, placed.back().end());
  }
  open_.push_back({inputs, std::move(own), end});
  last_ = std::move(piece);
  arrived_ = time_now();
}

bool FileFeed::open_next() try {
  if (job_->stop.stop_requested()) throw StoppedEarly();
  if (std::optional<Piece> piece = waiting_.empty() ? queue_.pop() : std::nullopt)
    waiting_.push_back(std::move(*piece));
  if (job_->stop.stop_requested()) throw StoppedEarly();
  if (waiting_.empty() && lead_out_)
    std::ranges::move(std::exchange(lead_out_, {})(last_), std::back_inserter(waiting_));
  if (waiting_.empty()) return false;
  const Inputs inputs = waiting_.front().open(job_->settings.samples);
  take(inputs, std::move(waiting_.front()));
  waiting_.pop_front();
  return true;
} catch (const StoppedEarly&) {
  if (!std::exchange(report_.interrupted, true))
    report_.errors.emplace_back("beamsift stopped before its last file");
  return false;
}

Stream::Reach FileFeed::await(Index end) {
  bool more = true;
  while (more && open_.back().end < end) more = open_next();
  backlog_s_ = static_cast<double>(std::max<Index>(open_.back().end - end, 0)) * headers_.front().spectrum_s;
  return {std::min(end, open_.back().end), !more, arrived_};
}

Stream::Delivery FileFeed::read(Index beam, Region region, Rows out, ThreadPool& pool) {
  return {read_placed(placed_[beam], region, out, pool), {}};
}

void FileFeed::release(Index spectrum) {
  // The last piece stays open, because the next piece is placed after it.
  for (; open_.size() > 1 && open_.front().end <= spectrum; open_.pop_front()) check(open_.front());
  for (std::vector<PlacedSource>& placed : placed_) {
    while (placed.size() > 1 && placed.front().end() <= spectrum) placed.erase(placed.begin());
  }
}

void FileFeed::check(const OpenPiece& piece) {
  for (const std::string& error :
       overwritten(piece.inputs, piece.observation, recogniser_.pool(), [&] { job_->activity->step(); })) {
    report_.errors.push_back(error);
    report_.interrupted = true;
  }
}

io::Feed::EndReport FileFeed::end_report() {
  for (const OpenPiece& piece : open_) check(piece);
  for (Index beam = 0; beam < beams(); ++beam) {
    if (placed_[beam].empty()) continue;
    for (Gap& gap : placed_[beam].back().source->lost_end()) {
      gap.region.spectra = gap.region.spectra.shifted(placed_[beam].back().first);
      report_.gaps.push_back({beam, std::move(gap)});
    }
  }
  open_.erase(open_.begin(), open_.end() - 1);
  return std::exchange(report_, {});
}

}  // namespace beamsift::app
