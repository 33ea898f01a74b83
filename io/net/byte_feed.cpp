#include "io/net/byte_feed.hpp"

#include <spdlog/spdlog.h>

#include <boost/crc.hpp>
#include <cstring>
#include <utility>

#include "io/sources/redispersed_source.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

// A smaller ring would pause a fast sender too often. The value is a judgement.
constexpr double kLeastRingBytes = 4 * kMebibyte;
// A stream is recognised by a checksum of at most this many bytes. Changing the value changes the ids of
// observations that are already in logs.
constexpr Index kIdentifyingBytes = 16 * kMebibyte;

std::vector<Header> open_ended(const std::vector<PackedHeader>& declared) {
  std::vector<Header> headers;
  for (const PackedHeader& beam : declared) headers.emplace_back(beam.header).spectra = kOpenEnded;
  return headers;
}

// A range of a stream's bytes may wrap round the end of the ring. This calls copy(offset in the ring, offset
// in the range, count) for the part before the end, and for the part after it.
template <class Copy>
void across_seam(Range bytes, Index ring_bytes, const Copy& copy) {
  const Index before = std::min(bytes.size(), ring_bytes - bytes.begin % ring_bytes);
  copy(bytes.begin % ring_bytes, 0, before);
  copy(0, before, bytes.size() - before);
}

}  // namespace

ByteFeed::ByteFeed(const std::string& name, std::vector<PackedHeader> declared, Patience patience,
                   Index lead_spectra, SpectraLost& lost)
    : Feed(name, open_ended(declared)),
      spectrum_bits_(declared.front().spectrum_bits()),
      patience_(patience),
      lead_spectra_(lead_spectra),
      lost_(lost) {
  for (PackedHeader& header : declared) beams_.push_back({std::move(header)});
}

Index ByteFeed::write(Index index, std::string_view bytes, const std::function<void()>& resume) {
  const std::lock_guard lock(mutex_);
  Beam& beam = beams_[index];
  const Index room = released_ * spectrum_bits_ / 8 + ring_bytes_ - beam.written;
  const Index count = cancelled_ ? 0 : std::min(std::ssize(bytes), room);
  if (count < std::ssize(bytes) && !cancelled_) {
    paused_.push_back(resume);
    if (paused_.size() == 1) arrived_.notify_all();
  }
  if (count == 0) return 0;
  across_seam({beam.written, beam.written + count}, ring_bytes_, [&](Index to, Index from, Index size) {
    std::memcpy(beam.ring.get() + to, bytes.data() + from, size);
  });
  const Index before = spectra_of(beam);
  beam.written += count;
  beam.heard = time_now();
  if (arrivals_.empty() || arrivals_.rbegin()->first < spectra_of(beam))
    arrivals_.emplace(spectra_of(beam), beam.heard);
  if (before < awaited_ && spectra_of(beam) >= awaited_) arrived_.notify_all();
  return count;
}

std::optional<std::string> ByteFeed::end(Index beam, const BeamEnd& how) {
  const std::lock_guard lock(mutex_);
  beams_[beam].end = how;
  arrived_.notify_all();
  return shortfall(beams_[beam]);
}

// A silent sender may only have paused, so it has finished only if it sent just what its header promised.
std::optional<std::string> ByteFeed::shortfall(const Beam& beam) const {
  if (!beam.end) return std::nullopt;
  const Index spectra = spectra_of(beam);
  const std::optional<Index> promised = beam.declared.claimed_spectra;
  if (promised > spectra)
    return fmt::format("{}, after {} of the {} spectra that its header promised", beam.end->cause, spectra,
                       *promised);
  if (beam.end->kind == BeamEnd::Kind::closed ||
      (beam.end->kind == BeamEnd::Kind::silent && promised == spectra && !ends_inside_spectrum(beam)))
    return std::nullopt;
  return fmt::format("{}, after {} spectra", beam.end->cause, spectra);
}

// Waits until each beam has the spectra before `end`, has ended, or has used up its Patience.
void ByteFeed::await_slower_beams(Index end, std::unique_lock<std::mutex>& lock) {
  const Instant first_ready = time_now();
  const double window_s = static_cast<double>(end - released_) * headers_.front().spectrum_s;
  for (Beam& beam : beams_) {
    while (!cancelled_ && !beam.end && spectra_of(beam) < end && spectra_of(beam) >= beam.missed) {
      const double left_s = patience_.wait_s +
                            std::clamp(seconds_between(first_ready, beam.heard), 0.0, window_s) -
                            seconds_between(first_ready, time_now());
      if (left_s > 0) {
        arrived_.wait_for(lock, std::chrono::duration<double>(left_s));
      } else if (patience_.while_room && paused_.empty()) {
        arrived_.wait(lock);
      } else {
        break;
      }
    }
    if (spectra_of(beam) < end) beam.missed = std::max(beam.missed, end);
  }
}

Stream::Reach ByteFeed::await(Index end) {
  std::unique_lock lock(mutex_);
  awaited_ = end;
  const auto ready = [&](const Beam& beam) { return spectra_of(beam) >= end; };
  const auto ended = [](const Beam& beam) { return beam.end.has_value(); };
  arrived_.wait(lock, [&] {
    return cancelled_ || std::ranges::any_of(beams_, ready) || std::ranges::all_of(beams_, ended);
  });
  await_slower_beams(end, lock);
  Index longest = 0;
  for (Beam& beam : beams_) longest = std::max(longest, beam.usable = spectra_of(beam));
  if (longest > 0 && std::ranges::all_of(beams_, ended)) longest += removed_delay();
  const Index reach = std::min(longest, end);
  const auto arrival = arrivals_.lower_bound(reach);
  const Instant arrived = arrival != arrivals_.end() ? arrival->second : time_now();
  lock.unlock();
  // identify() has promised floats, so a decoder that is judged this late must give floats too.
  if (unjudged_ && judge_samples(reach)) samples_->widen();
  return {reach, longest < end, arrived};
}

ByteReader ByteFeed::reader_of(const Beam& beam) const {
  return [this, &beam](Index offset, std::span<std::byte> out) {
    across_seam({offset, offset + std::ssize(out)}, ring_bytes_, [&](Index from, Index to, Index size) {
      std::memcpy(out.data() + to, beam.ring.get() + from, size);
    });
    return true;
  };
}

class ByteFeed::SentSamples final : public Source {
 public:
  SentSamples(ByteFeed& feed, Index beam) : feed_(feed), beam_(beam), header_(feed.headers_[beam]) {
    header_.sample_type = feed.samples_->type();
    header_.spectra = std::ranges::max_element(feed.beams_, {}, &Beam::usable)->usable;
  }

  const Header& header() const override { return header_; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    return feed_.read_as_sent(beam_, region, out, pool);
  }

 private:
  ByteFeed& feed_;
  Index beam_;
  Header header_;
};

Index ByteFeed::removed_delay() const { return longest_removed_delay(headers_.front()); }

Stream::Delivery ByteFeed::read(Index index, Region region, Rows out, ThreadPool& pool) {
  if (removed_delay() == 0) return {read_as_sent(index, region, out, pool)};
  return {redispersed(std::make_shared<SentSamples>(*this, index))->read(region, out, pool)};
}

std::vector<Gap> ByteFeed::read_as_sent(Index index, Region region, Rows out, ThreadPool& pool) {
  Beam& beam = beams_[index];
  const Range present = region.spectra.within({0, beam.usable});
  if (!present.empty()) samples_->read(reader_of(beam), {present, region.channels}, out, pool);
  if (present == region.spectra) return {};
  const Range missing{region.spectra.begin + present.size(), region.spectra.end};
  std::unique_lock lock(mutex_);
  const bool over = beam.end && spectra_of(beam) == beam.usable;
  lock.unlock();
  lost_[over ? Absence::ended : Absence::late] += missing.within({beam.counted, missing.end}).size();
  if (std::exchange(beam.counted, std::max(beam.counted, missing.end)) == 0) {
    spdlog::warn("{}: beam {} {} at spectrum {}, and the others go on without it{}", name_,
                 *headers_[index].beam_number, over ? "has ended" : "is late", missing.begin,
                 over ? "" : "; wait_s sets how long they wait");
  }
  // Reads overlap, so a late spectrum may be read again after its beam has ended. It must keep the same
  // reason.
  if (!over) beam.late_until = std::max(beam.late_until, missing.end);
  const Index ended_at = std::clamp(beam.late_until, missing.begin, missing.end);
  std::vector<Gap> gaps;
  if (ended_at > missing.begin)
    gaps.push_back({{{missing.begin, ended_at}, region.channels}, "this beam was late"});
  if (ended_at < missing.end)
    gaps.push_back({{{ended_at, missing.end}, region.channels}, "this beam ends early"});
  return gaps;
}

void ByteFeed::resume_writers() {
  for (const auto& resume : std::exchange(paused_, {})) resume();
}

void ByteFeed::release(Index spectrum) {
  const std::lock_guard lock(mutex_);
  released_ = std::max<Index>(spectrum - removed_delay(), 0);
  arrivals_.erase(arrivals_.begin(), arrivals_.lower_bound(spectrum));
  resume_writers();
}

void ByteFeed::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  paused_.clear();
  arrived_.notify_all();
}

// A ring holds one lookahead for the search while the next arrives.
double ByteFeed::bytes_to_hold(Index lookahead) const {
  const double ring = static_cast<double>(2 * lookahead + lead_spectra_ + removed_delay()) *
                      static_cast<double>(spectrum_bits_) / 8;
  return static_cast<double>(beams()) * std::max(std::ceil(ring) + 1, kLeastRingBytes);
}

void ByteFeed::hold(Index lookahead) {
  if (std::ranges::count(headers_, headers_.front().reference_dm, &Header::reference_dm) != beams())
    throw InputError("its beams differ in refdm; header.refdm overrules it");
  const std::lock_guard lock(mutex_);
  const Index bytes = static_cast<Index>(bytes_to_hold(lookahead)) / beams();
  for (Beam& beam : beams_) beam.ring = std::make_unique_for_overwrite<std::byte[]>(bytes);
  ring_bytes_ = bytes;
  resume_writers();
}

// The first beam whose samples vary decides how the samples of all beams are read. Returns that beam and the
// spectra that were probed, or nothing if no beam varies before spectrum `end`.
std::optional<std::pair<const ByteFeed::Beam*, Range>> ByteFeed::judge_samples(Index end) {
  for (const Beam& beam : beams_) {
    const Range probed = find_varied_spectra(beam.declared.stated.packing,
                                             {released_, std::min(end, beam.usable)}, reader_of(beam));
    if (probed.empty()) continue;
    samples_.emplace(name_, beam.declared, probed, *std::exchange(unjudged_, std::nullopt), reader_of(beam));
    return std::pair(&beam, probed);
  }
  return std::nullopt;
}

std::optional<std::string> ByteFeed::identify(Index spectra, const SampleSettings& settings) {
  unjudged_ = settings;
  const auto judged = judge_samples(spectra);
  if (!judged)
    samples_.emplace(name_, beams_.front().declared, Range{}, settings, reader_of(beams_.front())).widen();
  for (Header& header : headers_)
    header.sample_type = removed_delay() > 0 ? SampleType::float32 : samples_->type();
  if (!judged) return std::nullopt;

  const auto [beam, probed] = *judged;
  const Range bytes{probed.begin * spectrum_bits_ / 8, std::min(spectra, beam->usable) * spectrum_bits_ / 8};
  boost::crc_32_type checksum;
  checksum.process_bytes(beam->ring.get() + bytes.begin, std::min(bytes.size(), kIdentifyingBytes));
  return std::to_string(checksum.checksum());
}

Feed::EndReport ByteFeed::end_report() {
  const std::lock_guard lock(mutex_);
  const Index longest = std::ranges::max_element(beams_, {}, &Beam::written)->usable;
  EndReport report;
  for (Index index = 0; index < beams(); ++index) {
    const Beam& beam = beams_[index];
    const Index spectra = spectra_of(beam);
    const Index promised = beam.declared.claimed_spectra.value_or(spectra);
    const Range band{0, headers_[index].channels};
    // The search has listed the gaps of shorter beams, as far as the longest went.
    if (promised > longest) {
      report.gaps.push_back({index, {{{longest, promised}, band}, "the stream ends before these spectra"}});
    } else if (ends_inside_spectrum(beam) && spectra == longest) {
      report.gaps.push_back(
          {index, {{{spectra, spectra + 1}, band}, "the stream ends inside this spectrum"}});
    }
    report.interrupted |= beam.end && beam.end->kind == BeamEnd::Kind::stopped;
    if (std::optional<std::string> error = shortfall(beam)) {
      report.errors.push_back(std::move(*error));
    } else if (promised != spectra) {
      spdlog::warn("{}: its header promised {} spectra, but it held {}", name_, promised, spectra);
    }
  }
  return report;
}

void ByteFeed::close(const std::string& error) {
  cancel();
  for (Beam& beam : beams_) beam.ring.reset();
  for (const auto& closed : std::exchange(closed_, {})) closed(error);
}

double ByteFeed::backlog_s() const {
  const std::lock_guard lock(mutex_);
  const Index spectra = spectra_of(*std::ranges::max_element(beams_, {}, &Beam::written));
  return static_cast<double>(std::max<Index>(spectra - awaited_, 0)) *
         beams_.front().declared.header.spectrum_s;
}

}  // namespace beamsift::io
