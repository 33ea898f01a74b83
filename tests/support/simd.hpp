#pragma once

#include <hwy/targets.h>

#include "tests/support/backend.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {

// Runs `body` on each instruction set that this processor has, or once on a GPU.
template <class Body>
void for_each_instruction_set(const Body& body) {
  if (backend().name() != "cpu") return body();
  struct Restore {
    ~Restore() { hwy::SetSupportedTargetsForTest(0); }
  } restore;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    INFO(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
}

}  // namespace beamsift::test
