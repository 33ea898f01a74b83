#include "app/service/servable.hpp"
#include "pipeline/core/errors.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {

TEST_CASE("a card that is full for now is a shortage, and a limit that is set too low a wrong setting") {
  const std::vector<InputSettings> inputs{SpeadSettings{.listen = {{"127.0.0.1", 0}}}};
  const auto plan = [&](Index free_bytes, Index allowed_bytes) {
    return app::describe_spead_inputs(inputs, {}, {.device_bytes = allowed_bytes},
                                      {.queues = 3, .has_device = true, .free_device_bytes = free_bytes});
  };
  constexpr Index kCardBytes = 16384 * kMebibyte;
  CHECK_FALSE(plan(kCardBytes, 0).front().empty());
  CHECK_THROWS_AS(plan(kMebibyte, 0), MemoryError);
  CHECK_THROWS_AS(plan(kMebibyte, kCardBytes), MemoryError);
  CHECK_THROWS_AS(plan(kCardBytes, kMebibyte), UsageError);
}

}  // namespace beamsift::test
