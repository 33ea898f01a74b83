#pragma once

#include "io/formats/library_process.hpp"

namespace beamsift::io {

// For the library process: answers a call about the /data of the file at "path", which must have that
// "inode". The file stays open under the caller's "handle". Throws InputError with the cause.
//
//   open    gives its "attributes" and its "storage"
//   chunk   gives the bitshuffled chunk around "box": as bytes, or as their "address" and "size" in the file
//   read    gives samples of the storage's type as bytes, and the "box" that they fill
//   close   gives nothing
Message answer_hdf5(const Message& arguments, std::vector<std::byte>& bytes);

}  // namespace beamsift::io
