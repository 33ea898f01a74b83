#include "pipeline/core/crew.hpp"

#include <stdexcept>
#include <thread>

#include "tests/support/catch.hpp"

namespace beamsift::test {

TEST_CASE("a crew calls each index once, whoever helps, and passes an error to the loop's owner") {
  constexpr Index kMembers = 3;
  Crew crew(kMembers);
  std::atomic<Index> working = kMembers;
  std::atomic<Index> faults = 0;
  std::atomic<Index> errors = 0;
  std::vector<std::jthread> threads;
  threads.reserve(kMembers);
  for (Index member = 0; member < kMembers; ++member) {
    threads.emplace_back([&, member] {
      for (Index round = 0; round < 1000 * member; ++round) {
        std::vector<int> calls(round % 9);
        try {
          Crew::Member{crew, member}.for_each(std::ssize(calls), [&](Index i) {
            ++calls[i];
            if (i == 7) throw std::runtime_error("the eighth");
          });
        } catch (const std::runtime_error&) {
          ++errors;
        }
        faults += std::ssize(calls) - std::ranges::count(calls, 1);
      }
      --working;
      while (working > 0) crew.help_until([&] { return working == 0; });
    });
  }
  threads.clear();
  CHECK(faults == 0);
  CHECK(errors == 1000 / 9 + 2000 / 9);
}

TEST_CASE("a thread that waits takes part of another's loop") {
  Crew crew(1);
  std::atomic<int> begun = 0;
  const std::jthread helper([&] {
    while (begun < 2) crew.help_until([&] { return begun == 2; });
  });
  // Neither call can end until the other has begun.
  Crew::Member{crew, 0}.for_each(2, [&](Index) {
    ++begun;
    while (begun < 2) std::this_thread::yield();
  });
  CHECK(begun == 2);
}

}  // namespace beamsift::test
