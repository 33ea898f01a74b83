#pragma once

// People's judgements of candidates. They are kept in the output folder's labels.jsonl, which is only
// appended to, so the logs stay as the search wrote them. docs/triage.md describes the file.

#include <filesystem>
#include <unordered_map>

#include "io/logs/log_reader.hpp"

namespace beamsift::io {

// Notes a label for the candidate with that id, which replaces any earlier one. The label "none" removes it.
// Any number of processes may do this at once, beside a daemon. Throws UsageError if no candidate has the id
// or the label is not a short text, and std::system_error if it cannot be written.
void add_label(const std::filesystem::path& directory, const std::string& id, const std::string& label);

// Returns each labelled candidate's latest label, by id. A damaged line is skipped with a warning.
std::unordered_map<std::string, std::string> read_labels(const std::filesystem::path& directory);

}  // namespace beamsift::io
