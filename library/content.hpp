#pragma once

// What an observation's files hold, before and after its search.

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

// An error for each input that has been written to since it was opened. The observation must have its
// content.
std::vector<std::string> overwritten(const Inputs& inputs, const io::Observation& observation,
                                     ThreadPool& pool, const std::function<void()>& step);

}  // namespace beamsift
