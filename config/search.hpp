#pragma once

// Reads the settings of a search, through their field tables.

#include "config/node.hpp"

namespace beamsift::config {

// A reader for each row of a table, by its name. The table's object must outlive them.
Node::Readers readers_of(const Fields& fields);

// Readers for the sections of `settings`, by their names: those under `search` if `under_search`, or else
// those at the top of the file.
Node::Readers section_readers(SearchSettings& settings, bool under_search);

// None if it asks for no test signals. The defaults and the bounds of their ranges depend on `search`.
std::optional<InjectionSettings> read_injection(const Node& node, const SearchSettings& search);

}  // namespace beamsift::config
