#include "io/spead/arrival_order.hpp"

namespace beamsift::io {

void ArrivalOrder::begin_read(Index thread, int socket) {
  const std::lock_guard lock(mutex_);
  reads_[thread] = {.socket = socket, .number = begun_++, .began = time_now(), .under_way = true};
}

void ArrivalOrder::end_read(Index thread, std::span<const Datagram> datagrams) {
  std::unique_lock lock(mutex_);
  Read& own = reads_[thread];
  own.under_way = false;
  own.untaken = datagrams;
  read_ended_.notify_all();
  const auto overlaps = [&own, begun = begun_](const Read& other) {
    return other.under_way && other.socket == own.socket && other.number < begun;
  };
  read_ended_.wait(lock, [&] { return own.untaken.empty() || std::ranges::none_of(reads_, overlaps); });
  try {
    take_through(own);
  } catch (...) {
    own.untaken = {};
    throw;
  }
}

// Takes the socket's datagrams, earliest first, until `last` has none left.
void ArrivalOrder::take_through(Read& last) {
  const auto rank = [](const Read& read) { return std::pair(read.untaken.front().arrived_ns, read.number); };
  const Instant now = time_now();
  while (!last.untaken.empty()) {
    Read* earliest = &last;
    for (Read& read : reads_) {
      if (read.socket == last.socket && !read.untaken.empty() && rank(read) < rank(*earliest))
        earliest = &read;
    }
    const Datagram& datagram = earliest->untaken.front();
    earliest->untaken = earliest->untaken.subspan(1);
    take_(datagram, now);
  }
}

std::optional<Instant> ArrivalOrder::oldest_read() const {
  std::optional<Instant> oldest;
  for (const Read& read : reads_) {
    if (read.under_way || !read.untaken.empty()) oldest = std::min(oldest.value_or(read.began), read.began);
  }
  return oldest;
}

}  // namespace beamsift::io
