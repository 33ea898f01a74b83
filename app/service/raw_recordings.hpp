#pragma once

// Gathers the GUPPI RAW files of a watched folder into recordings. docs/voltages.md gives the rules.

#include <map>

#include "io/watched_folder.hpp"
#include "library/inputs.hpp"

namespace beamsift::app {

// A recording is searched whole, since each stretch of the band needs all of its time. So it waits until no
// file of its stem has come for a while or is being written, and until its recipe is there. One thread uses
// it.
class RawRecordings {
 public:
  // A recording waits `wait_s` for another file. After `recipe_wait_s` without a recipe it is handed out, so
  // that the log has its failure, and it is handed out again if the recipe still comes. Unless `join` is
  // true, each file is a recording.
  RawRecordings(double wait_s, double recipe_wait_s, bool join)
      : wait_s_(wait_s), recipe_wait_s_(recipe_wait_s), join_(join) {}

  // Takes a finished file if it is RAW or a recipe, and returns whether it did. Times are on any one clock.
  bool add(const std::filesystem::path& file, double now_s);

  struct Ready {
    Paths files;  // all of its stem, also those of an earlier search, so that no tone is cut in two
    std::optional<std::filesystem::path> recipe;
  };
  std::vector<Ready> take_ready(double now_s, const io::WatchedFolder& folder,
                                const VoltageSettings& settings);

 private:
  struct Waiting {
    std::filesystem::path file;  // the latest that came
    double came_s;
    double looked_s = came_s;  // when its recipe was last looked for
    bool warned = false;
    bool refused = false;
  };

  std::optional<std::filesystem::path> stem_of(const std::filesystem::path& file) const;
  Paths files_with(const std::filesystem::path& file) const;

  double wait_s_;
  double recipe_wait_s_;
  bool join_;
  std::map<std::filesystem::path, Waiting> waiting_;  // by stem, or by path if it has none
};

}  // namespace beamsift::app
