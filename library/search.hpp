#pragma once

// The library's one call, which every command searches through:
//
//   const Inputs files({"scan.h5"}, settings.samples);
//   const io::Json record = search(&files, settings, [](std::span<const Candidate> found) { ... });

#include "io/logs/records.hpp"
#include "library/inputs.hpp"
#include "pipeline/graph/outcome.hpp"

namespace beamsift {

namespace io {
class Feed;
}
struct Machine;
class Recording;
struct Settlement;
struct Standby;

// What is searched: one observation's open files, or a stream that has its headers.
using Sources = std::variant<const Inputs*, io::Feed*>;

// Gets the candidates as the logs would hold them (io::label), as soon as they are final. Those that become
// final together come in one call. The calls come from another thread, one at a time. What it throws ends the
// search.
using OnCandidate = std::function<void(std::span<const Candidate>)>;

// How a caller follows a search and stops it. The functions are called from the search's threads.
struct SearchControl {
  // Ends the reading of files; what has been read is still searched. A stream ends only with its feed.
  std::stop_token stop;
  std::function<void(const BlockReport&)> progress = [](const BlockReport&) {};
  // Gets the outcome of each test signal.
  std::function<void(const Settlement&)> settled = [](const Settlement&) {};
  std::shared_ptr<Activity> activity = std::make_shared<Activity>();
};

// For a caller that searches many observations, or keeps logs of them. All of it is optional.
struct SearchContext : SearchControl {
  // If this is null, the search makes its own Machine: on the GPU if there is one, with all cores.
  Machine* machine = nullptr;
  // For a stream: the search that stand_by() has prepared.
  Standby* standby = nullptr;
  // Set this if the caller has already described the observation and given it its id. Otherwise the search
  // does that from the sources. It is called at the start, and again at the end of a stream, since a growing
  // series of watched files is searched as a stream and may have gained files. The id must then be the same.
  std::function<io::Observation()> identity;
  // Whether to leave out the messages on how the search ended, for a search that will not be logged.
  bool quiet = false;

  // `identified`, `planned` and `ended` get the observation's record as it stands. This one is called when
  // the observation gets its id. The id can change once, before any candidate, and it is then called again.
  std::function<void(const io::Json&)> identified = [](const io::Json&) {};
  // Called when the memory is allocated, before any candidate. If it returns a recording, a stream's samples
  // are added to that as they are read. The recording must keep `lookback` spectra for the cut-outs.
  std::function<Recording*(const io::Json&, Index lookback)> planned = [](const io::Json&, Index) {
    return nullptr;
  };
  // Called last, also when search() then throws DeviceError.
  std::function<void(const io::Json&)> ended = [](const io::Json&) {};
};

// Searches one observation, and returns its record, as docs/logs.md describes it. A fault in the input, or
// too little memory, is in the record's `status` and `error`. A fault of the GPU is thrown as DeviceError. It
// writes no file, installs no signal handler, and reports through spdlog's default logger. Several threads
// may call it at once.
io::Json search(Sources sources, const SearchSettings& settings, const OnCandidate& on_candidate,
                const SearchContext& context = {});

// Gives the record of a stream that failed before it had a header. The context must have a machine.
io::Json record_refusal(const std::string& input, const std::string& error, const SearchSettings& settings,
                        const SearchContext& context);

}  // namespace beamsift
