#include "library/content.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "io/logs/output_folder.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {

TEST_CASE("reading ahead caches each file's digest, and passes over what is no file") {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("beamsift-ahead-{}", getpid());
  {
    io::OutputFolder output(folder);
    const std::filesystem::path file = folder / "samples";
    std::ofstream(file) << "some samples";
    // To open a pipe would wait for ever.
    REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
    while (!io::FileStamp(file).reliable) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    read_content_ahead({folder / "pipe", folder / "absent", file}, 2, output).join();
    CHECK(output.recall("content " + io::FileStamp(file).digest) == io::content_digest(file, pool(), {}));
  }
  std::filesystem::remove_all(folder);
}

}  // namespace beamsift::test
