#pragma once

// Identifies an observation's files by digests of their content before the search, and checks afterwards that
// the files have not changed.

#include <thread>

#include "library/inputs.hpp"

namespace beamsift {

namespace io {
class OutputFolder;
}

// Sets the observation's `content` and `recordings`, which identify its files whatever their names. It reads
// each file whole, unless `cache` has seen it since it last changed. `step` is called often, and may throw to
// end the reading.
void read_content(const Inputs& inputs, io::Observation& observation, ThreadPool& pool,
                  const std::function<void()>& step, io::OutputFolder* cache = nullptr);

// Reads files into the cache that read_content() will be given, on threads of its own, until it is destroyed.
// It so uses the time that a GPU takes to start. Nothing else may use the cache meanwhile. A fault is left
// for read_content() to meet.
std::jthread read_content_ahead(std::vector<std::filesystem::path> files, int threads,
                                io::OutputFolder& cache);

// Returns an error message for each input that has changed since it was opened. read_content() must have been
// called on the observation.
std::vector<std::string> overwritten(const Inputs& inputs, const io::Observation& observation,
                                     ThreadPool& pool, const std::function<void()>& step);

}  // namespace beamsift
