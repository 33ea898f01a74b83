#pragma once

// The HDF5 and CFITSIO libraries can crash, or loop for ever, on a damaged file. So they run only in the
// library process, which is this program started a second time. That process tells where a file's samples
// lie, and the readers then take the samples straight from the file wherever they can.

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "pipeline/core/errors.hpp"

namespace beamsift::io {

// The library crashed on a file, or did not finish.
struct LibraryFault : InputError {
  using InputError::InputError;
};

// A call's arguments, or its result, as a JSON object.
using Message = nlohmann::json;

// Runs describe_fits() in the library process if "call" is "fits", describe_recipe() if it is "recipe", and
// otherwise answer_hdf5(). The process is started when it is needed. Calls from several threads take turns.
// `bytes` receives any bytes that come with the result, and the argument "bytes" says how many the call may
// have to decode, which extends its time limit.
//
// Throws InputError with the cause if the call fails, LibraryFault if it crashes or runs out of time, and
// MemoryError if the process cannot be started.
Message call_library(const Message& arguments, std::vector<std::byte>* bytes = nullptr);

// For code that runs inside another program, such as Python: names the beamsift program to start as the
// library process. Call it before any file is opened.
void set_library_program(std::string path);

// A program that reads HDF5 or PSRFITS files must call this first in main(). In the library process it does
// not return.
void serve_library_calls_if_asked(int count, char** arguments);

// Only the library process calls the following three. All throw InputError with the cause.
//
// Describes a FITS file for FitsFile. The result has the "primary" header's keys. If there is a SUBINT table,
// it also has that "table"'s keys, its "columns", the offset of its "start", its "row_bytes" and its "rows".
Message describe_fits(const std::string& path);

// Describes a BFR5 file for read_recipe(). `bytes` gets its delays, and then its calibration.
Message describe_recipe(const std::string& path, std::vector<std::byte>& bytes);

// Answers a call about /data in the HDF5 file at "path", which must have that "inode". The file stays open
// under the caller's "handle". The calls are:
//
//   open    gives the dataset's "attributes" and its "storage"
//   places  gives the "places" in the file of the HDF5 chunk around "box", and of the next few in time
//   chunk   gives that chunk as it is stored, as bytes
//   read    gives samples of the storage's type as bytes, and the "box" that they fill
//   close   gives nothing
Message answer_hdf5(const Message& arguments, std::vector<std::byte>& bytes);

}  // namespace beamsift::io
