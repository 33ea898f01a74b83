#pragma once

#include <memory>
#include <string_view>

#include "pipeline/core/candidate.hpp"

namespace beamsift::io {

// Reads lines of candidates.jsonl, a million a second. One thread uses it.
class CandidateParser {
 public:
  CandidateParser();
  ~CandidateParser();

  // Good until the next call. Null if the text is not such a line.
  const Candidate* parse(std::string_view text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace beamsift::io
