#include "pipeline/core/fields.hpp"

#include <fmt/format.h>
#include <algorithm>

namespace beamsift {
namespace {

// These spellings are part of stored ids.
struct IdText {
  template <class T>
  std::string operator()(const T* value) const {
    if constexpr (fmt::is_formattable<T>::value) return fmt::to_string(*value);
    return {};
  }
  template <class T>
  std::string operator()(const std::optional<T>* value) const {
    return *value ? fmt::to_string(**value) : std::is_same_v<T, Index> ? "-1" : "null";
  }
  std::string operator()(const Choice& choice) const { return std::to_string(*choice.place); }
  std::string operator()(const Bounds* ends) const { return fmt::format("{} {}", ends->low, ends->high); }
  std::string operator()(const std::vector<SkyPosition>* positions) const {
    std::string text;
    for (const auto& [ra_deg, dec_deg] : *positions) text += fmt::format(" {} {}", ra_deg, dec_deg);
    return text;
  }
};

}  // namespace

bool Choice::choose(std::string_view word) const {
  const auto found = std::ranges::find(words, word);
  if (found != words.end()) *place = found - words.begin();
  return found != words.end();
}

std::string Field::text() const { return std::visit(IdText{}, member); }

const Field* find_field(const Fields& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

}  // namespace beamsift
