#pragma once

// The step between planning a search and running it.

#include "io/input_settings.hpp"
#include "library/machine.hpp"
#include "library/search.hpp"
#include "pipeline/graph/divided_search.hpp"

namespace beamsift {

// A planned search that has all its memory. The machine gets the memory back when this is gone.
struct PreparedSearch {
  // Tells the user what will be searched, waits while other searches hold the memory, and allocates it.
  // `name` is the input's, for messages. Throws InputError if the data cannot be searched, and MemoryError if
  // they can never fit.
  PreparedSearch(Machine& machine, const std::string& name, const Header& header, const BeamField& field,
                 const SearchSettings& settings, Intake intake, Activity& activity,
                 MemoryLedger::Term term = MemoryLedger::Term::passing);

  std::shared_ptr<const Search> search;
  MemoryLedger::Loan loan;
  DividedSearch graphs;
};

// A SPEAD input's search, which is prepared before its data come, because a UDP sender cannot wait.
// Allocating a search can hold up every thread of the process, and so lose packets.
struct Standby {
  std::string name;
  SpeadLayout layout;
  io::Json settings;  // that it was prepared for
  std::unique_ptr<PreparedSearch> prepared;
};

// Prepares the standby's search for those settings, unless it is already prepared for them. Throws as
// PreparedSearch does.
void stand_by(Machine& machine, Standby& standby, const SearchSettings& settings, Activity& activity);

// As MemoryLedger::borrow(). It warns if it must wait, and that wait does not count as a hang.
MemoryLedger::Loan borrow(Machine& machine, const std::string& name, const MemoryBudget& amount,
                          Activity& activity, MemoryLedger::Term term = MemoryLedger::Term::passing);

// Throws MemoryError, with both figures, if a stream needs to hold more `bytes` of samples than are allowed.
void require_stream_room(double bytes, Index allowed_bytes);

}  // namespace beamsift
