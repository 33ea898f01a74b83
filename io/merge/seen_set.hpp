#pragma once

#include <algorithm>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace beamsift::io {

// Tells new texts from repeated ones, in 8 bytes for each. Among ten million, the chance that any two are
// taken for the same is 3 in a million.
class SeenSet {
 public:
  // Returns whether it is new.
  bool insert(std::string_view text) {
    constexpr std::size_t kMostFresh = 1 << 16;
    const std::size_t hash = std::hash<std::string_view>{}(text);
    if (std::ranges::binary_search(sorted_, hash) || !fresh_.insert(hash).second) return false;
    if (fresh_.size() < kMostFresh) return true;
    const auto added = sorted_.insert(sorted_.end(), fresh_.begin(), fresh_.end());
    std::sort(added, sorted_.end());
    std::inplace_merge(sorted_.begin(), added, sorted_.end());
    fresh_.clear();
    return true;
  }

 private:
  static_assert(sizeof(std::size_t) == 8);
  std::vector<std::size_t> sorted_;
  std::unordered_set<std::size_t> fresh_;
};

}  // namespace beamsift::io
