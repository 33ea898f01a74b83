#pragma once

#include "app/output/products.hpp"
#include "app/output/recogniser.hpp"
#include "library/prepared_search.hpp"

namespace beamsift::app {

// Searches observations into an output folder, through the library's search(). It skips files that the log
// has, logs the candidates and the record, and makes the products. Several threads may each search one. A
// fault in the input is logged and returned. A fault in the device or the logs is thrown.
class Searcher {
 public:
  Searcher(io::OutputFolder& output, Machine& its_machine, const ProductSettings& settings)
      : machine(its_machine),
        recogniser(output, machine.pool),
        products(output, settings, machine.pool.threads()),
        output_(output) {}

  // How the log has an observation, once it has been searched or recognised.
  struct Searched {
    std::string id;
    io::Status status;
  };
  // It may throw StoppedEarly.
  Searched search(const Job& job, const Inputs& inputs);
  // `standby` and `identity` are as in SearchContext. Returns the record.
  io::Json search(const Job& job, io::Feed& feed, Standby* standby = nullptr,
                  std::function<io::Observation()> identity = {});
  // Logs a stream that had no header.
  void refuse(const Job& job, const std::string& input, const std::string& error);

  Machine& machine;
  Recogniser recogniser;
  Products products;

 private:
  class Logger;

  // Gives the observation its id. Returns how the log has it, if it is not to be searched again.
  std::optional<Searched> recognise(const Job& job, const Inputs& inputs, io::Observation& observation);
  // Searches without logging anything. Empty if that fails.
  std::optional<std::vector<Candidate>> search_unlogged(const Job& job, const Inputs& inputs,
                                                        io::Observation observation);

  io::OutputFolder& output_;
};

}  // namespace beamsift::app
