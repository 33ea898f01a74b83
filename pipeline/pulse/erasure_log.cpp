#include "pipeline/pulse/erasure_log.hpp"

namespace beamsift {

double ErasureLog::most_smear(const Erasure& erasure) const {
  const Index lowest = std::min<Index>(erasure.begin, plan_.header.channels - 2);
  return erasure.smearing * (plan_.dispersion.share(lowest) - plan_.dispersion.share(lowest + 1));
}

// The two tracks' distance is linear in a channel's share, so the ends of their common band bound it.
bool ErasureLog::touches(const Erasure& erasure, const SeriesRequest& request) const {
  const Range channels = Range{erasure.begin, erasure.end}.within({request.begin, request.end});
  if (erasure.beam != request.beam || channels.empty()) return false;
  const double unit = std::ldexp(1, request.level);
  const auto start_in = [&](Index channel) {
    const double delay = std::ldexp(static_cast<double>(request.delay), request.level - kDelayBits);
    return static_cast<double>(request.first) * unit +
           (delay - erasure.delay) * plan_.dispersion.share(channel);
  };
  const double starts[] = {start_in(channels.begin), start_in(channels.end - 1)};
  // Both are rounded to the level's samples.
  const double margin = most_smear(erasure) / 2 + 2 * unit;
  return std::ranges::min(starts) < erasure.until + margin &&
         std::ranges::max(starts) + request.length * unit > erasure.from - margin;
}

bool ErasureLog::touches(std::span<const SeriesRequest> requests) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return std::ranges::any_of(requests,
                               [&](const SeriesRequest& request) { return touches(entry.erasure, request); });
  });
}

Index ErasureLog::pitch_of(const Erasure& erasure) const {
  // Each end may be rounded out, on every level.
  const Index spectra = std::llround(erasure.until - erasure.from + most_smear(erasure)) + 4;
  return 2 * (spectra + plan_.level_count());
}

Range ErasureLog::bytes_after(Index end, const Erasure& erasure) const {
  const Index size = pitch_of(erasure) * (erasure.end - erasure.begin);
  return Range{0, size}.shifted(end % room_bytes_ + size > room_bytes_ ? round_up(end, room_bytes_) : end);
}

Range ErasureLog::used() const {
  return entries_.empty() ? Range{} : Range{entries_.front().bytes.begin, entries_.back().bytes.end};
}

bool ErasureLog::has_room_for(std::span<const Erasure> erasures) const {
  if (room_bytes_ == 0) return erasures.empty();
  Range all = used();
  for (const Erasure& erasure : erasures) all.end = bytes_after(all.end, erasure).end;
  return all.size() <= room_bytes_;
}

AppliedErasure ErasureLog::add(const Erasure& erasure, Index stored) {
  const Range bytes = bytes_after(used().end, erasure);
  return entries_.emplace_back(Entry{{erasure, stored, bytes.begin % room_bytes_, pitch_of(erasure)}, bytes})
      .erasure;
}

void ErasureLog::forget_before(Index count) {
  for (; forgotten_ < count; ++forgotten_) entries_.pop_front();
}

std::vector<AppliedErasure> ErasureLog::entries() const {
  std::vector<AppliedErasure> kept;
  for (const Entry& entry : entries_) kept.push_back(entry.erasure);
  return kept;
}

}  // namespace beamsift
