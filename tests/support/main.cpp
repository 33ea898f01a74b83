#define CATCH_CONFIG_RUNNER
#include <cstdlib>
#include <iostream>
#include <string_view>

#include "cpu/device/backend.hpp"
#include "io/formats/library_process.hpp"
#include "library/machine.hpp"
#include "pipeline/core/errors.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {

ThreadPool& pool() {
  static ThreadPool threads(thread_count(0));
  return threads;
}

std::unique_ptr<Backend> make_backend(ThreadPool& threads) {
  const char* name = std::getenv("BEAMSIFT_TEST_BACKEND");
  return name != nullptr && std::string_view(name) == "gpu" ? make_gpu_backend() : cpu::make_backend(threads);
}

Backend& backend() {
  static const std::unique_ptr<Backend> chosen = make_backend(pool());
  return *chosen;
}

}  // namespace beamsift::test

int main(int count, char** arguments) {
  beamsift::io::serve_library_calls_if_asked(count, arguments);
  beamsift::add_built_in_kinds();
  constexpr int kSkipped = 77;
  try {
    std::cout << "back end: " << beamsift::test::backend().device() << '\n';
  } catch (const beamsift::DeviceError& error) {
    std::cout << "\nskipped: " << error.what() << '\n';
    return kSkipped;
  }
  return Catch::Session().run(count, arguments);
}
