#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace beamsift::test {

inline void expect(bool holds) {
  if (!holds) std::abort();
}

}  // namespace beamsift::test
