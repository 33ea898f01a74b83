#pragma once

// HDF5 and CFITSIO can crash or loop for ever on a damaged file. So they run only in a second process, which
// is this program started again. It tells where a file's samples are, and the readers then take those
// straight from the file wherever they can.

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "pipeline/core/errors.hpp"

namespace beamsift::io {

struct LibraryFault : InputError {
  using InputError::InputError;
};

// A call's arguments, or its result.
using Message = nlohmann::json;

// Calls answer_hdf5() or describe_fits(), as "call" says, in that process, which is started when it is
// needed. Calls from several threads take turns. `bytes` gets any that come with the result. Throws
// InputError with the cause if the call fails, and LibraryFault if it crashes or spins.
Message call_library(const Message& arguments, std::vector<std::byte>* bytes = nullptr);

// A program that reads such files calls this first in main(). In the second process it does not return.
void serve_library_calls_if_asked(int count, char** arguments);

Message describe_fits(const std::string& path);

Message answer_hdf5(const Message& arguments, std::vector<std::byte>& bytes);

}  // namespace beamsift::io
