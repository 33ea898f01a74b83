#include "pipeline/pulse/erasure_log.hpp"

namespace beamsift {

Index ErasureLog::pitch_of(const Erasure& erasure) const {
  // The lowest channel is smeared most. Each end may be rounded out, on every level.
  const Index lowest = std::min<Index>(erasure.begin, plan_.header.channels - 2);
  const double smear =
      erasure.smearing * (plan_.dispersion.share(lowest) - plan_.dispersion.share(lowest + 1));
  const Index spectra = std::llround(erasure.until - erasure.from + smear) + 4;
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
