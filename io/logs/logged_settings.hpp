#pragma once

// The header, settings and inputs in an observation's record, read back.

#include "io/logs/records.hpp"

namespace beamsift::io {

template <class T>
std::optional<T> nullable(const Json& record, const char* key) {
  const auto found = record.find(key);
  return found == record.end() || found->is_null() ? std::nullopt : std::optional(found->get<T>());
}

Header header_from(const Json& record);
// Each name with the bytes that it has on disk, which need not be UTF-8.
std::vector<std::string> inputs_from(const Json& ending);

}  // namespace beamsift::io
