#include "io/spead/deferred_copies.hpp"

#include <algorithm>

namespace beamsift::io {

void DeferredCopies::copy(std::span<const std::byte> from, std::byte* to) {
  const auto holder = std::ranges::find_if(buffers_, [&](const Buffer& buffer) {
    return std::less_equal()(buffer.bytes.data(), from.data()) &&
           std::less()(from.data(), buffer.bytes.data() + buffer.bytes.size());
  });
  if (holder == buffers_.end()) {
    std::copy_n(from.data(), from.size(), to);
    return;
  }
  const std::lock_guard lock(holder->mutex);
  holder->copies.emplace_back(from, to);
}

void DeferredCopies::finish(std::size_t buffer) {
  Buffer& own = buffers_[buffer];
  const std::lock_guard lock(own.mutex);
  for (const auto& [from, to] : own.copies) std::copy_n(from.data(), from.size(), to);
  own.copies.clear();
}

void DeferredCopies::finish_all() {
  for (std::size_t buffer = 0; buffer < buffers_.size(); ++buffer) finish(buffer);
}

}  // namespace beamsift::io
