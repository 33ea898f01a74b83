#include "app/file_feed.hpp"

#include <fmt/core.h>

#include "io/formats/packed_source.hpp"
#include "pipeline/data/float_source.hpp"

namespace beamsift::app {
namespace {

std::vector<Header> open_ended_headers(const Inputs& inputs) {
  std::vector<Header> headers;
  for (const Source* source : inputs.sources()) headers.emplace_back(source->header()).spectra = kOpenEnded;
  return headers;
}

// For a file whose samples were judged to be signed when the first file's were not, or the other way round.
// This moves them all by half of their range, into the other type.
void flip_signs(Region region, Rows out, Index sample_bytes) {
  for (Index row = 0; row < region.spectra.size(); ++row) {
    for (Index i = 1; i <= region.channels.size(); ++i) out[row][i * sample_bytes - 1] ^= std::byte{0x80};
  }
}

}  // namespace

Index FileFeed::OpenPiece::end() const {
  Index spectra = 0;
  for (const Source* source : inputs.sources())
    spectra = std::max(spectra, source != nullptr ? source->header().spectra : 0);
  return first + spectra;
}

FileFeed::FileFeed(const Inputs& first, std::deque<Piece> pieces, PieceQueue& queue, Recogniser& recogniser)
    : Feed(first.paths().front().string() + " and what continues it", open_ended_headers(first)),
      first_(first),
      waiting_(std::move(pieces)),
      queue_(queue),
      recogniser_(recogniser),
      start_mjd_(waiting_.front().header.start_mjd) {}

void FileFeed::start(const Job& job) {
  job_ = &job;
  take(first_, waiting_.front().header);
  waiting_.pop_front();
  observation_->headers.assign(headers_.begin(), headers_.end());
  observation_->id = recogniser_.id_by_content(first_, *observation_, true);
}

void FileFeed::take(const Inputs& inputs, const Header& placed) {
  io::Observation own = inputs.observation(job_->settings);
  recogniser_.read_content(inputs, own, *job_);
  if (!observation_) {
    observation_ = own;
  } else {
    for (const auto member : {&io::Observation::inputs, &io::Observation::content, &io::Observation::stamps,
                              &io::Observation::recordings})
      std::ranges::copy(own.*member, std::back_inserter((*observation_).*member));
  }
  std::ranges::copy(inputs.errors(), std::back_inserter(ending_.errors));
  for (Index beam = 0; beam < beams() && !open_.empty(); ++beam) {
    Source* before = open_.back().inputs.file(beam);
    if (before != nullptr && inputs.file(beam) != nullptr) io::mend_seam(*before, *inputs.file(beam));
  }
  const Index first = std::llround((placed.start_mjd - start_mjd_) * kDaySeconds / placed.spectrum_s);
  open_.push_back({inputs, std::move(own), std::max(first, open_.empty() ? 0 : open_.back().end())});
  arrived_ = time_now();
}

bool FileFeed::open_next() try {
  std::optional<Piece> piece;
  if (job_->stop.stop_requested()) throw StoppedEarly();
  if (waiting_.empty()) {
    piece = queue_.pop();
  } else {
    piece = std::move(waiting_.front());
    waiting_.pop_front();
  }
  if (job_->stop.stop_requested()) throw StoppedEarly();
  if (piece) take(piece->open(job_->settings.samples), piece->header);
  return piece.has_value();
} catch (const StoppedEarly&) {
  if (!std::exchange(ending_.interrupted, true))
    ending_.errors.emplace_back("beamsift stopped before its last file");
  return false;
}

Stream::Reach FileFeed::await(Index end) {
  bool more = true;
  while (more && open_.back().end() < end) more = open_next();
  backlog_s_ =
      static_cast<double>(std::max<Index>(open_.back().end() - end, 0)) * headers_.front().spectrum_s;
  return {std::min(end, open_.back().end()), !more, arrived_};
}

Stream::Delivery FileFeed::read(Index beam, Region region, Rows out, ThreadPool& pool) {
  const SampleType type = headers_[beam].sample_type;
  Delivery delivery;
  Index covered = region.spectra.begin;
  const auto skip_to = [&](Index spectrum) {
    if (covered < spectrum)
      delivery.gaps.push_back({{{covered, spectrum}, region.channels}, "no file holds these spectra"});
  };
  for (const OpenPiece& piece : open_) {
    std::shared_ptr<Source> source = piece.inputs.shared_sources()[beam];
    if (source && type == SampleType::float32) source = as_floats(source);
    if (!source || sample_bytes(source->header().sample_type) != sample_bytes(type) ||
        source->header().channels != headers_[beam].channels)
      continue;
    const Range wanted = region.spectra.within(Range{0, source->header().spectra}.shifted(piece.first));
    if (wanted.empty()) continue;
    skip_to(wanted.begin);
    covered = wanted.end;
    const Region own{wanted.shifted(-piece.first), region.channels};
    const Rows rows{out[wanted.begin - region.spectra.begin], out.pitch_bytes};
    for (Gap& gap : source->read(own, rows, pool)) {
      gap.region.spectra = gap.region.spectra.shifted(piece.first);
      delivery.gaps.push_back(std::move(gap));
    }
    if (source->header().sample_type != type) flip_signs(own, rows, sample_bytes(type));
  }
  skip_to(region.spectra.end);
  return delivery;
}

void FileFeed::release(Index spectrum) {
  // The last one stays, since the next is placed by it.
  for (; open_.size() > 1 && open_.front().end() <= spectrum; open_.pop_front()) check(open_.front());
}

void FileFeed::check(const OpenPiece& piece) {
  for (const std::string& error : recogniser_.overwritten(piece.inputs, piece.observation, *job_)) {
    ending_.errors.push_back(error);
    ending_.interrupted = true;
  }
}

io::Feed::Ending FileFeed::ending() {
  for (const OpenPiece& piece : open_) check(piece);
  for (Index beam = 0; beam < beams(); ++beam) {
    const Source* last = open_.back().inputs.sources()[beam];
    for (Gap& gap : last != nullptr ? last->lost_tail() : std::vector<Gap>()) {
      gap.region.spectra = gap.region.spectra.shifted(open_.back().first);
      ending_.gaps.push_back({beam, std::move(gap)});
    }
  }
  open_.erase(open_.begin(), open_.end() - 1);
  return std::exchange(ending_, {});
}

}  // namespace beamsift::app
