#pragma once

// The one way in which `search` and `serve` put an observation into an output folder.

#include "app/output/products.hpp"
#include "app/output/recogniser.hpp"
#include "library/prepared_search.hpp"

namespace beamsift::app {

// Searches observations into an output folder, through the library's search(). It skips files that the log
// has, logs the candidates and the record, and makes the products. Several threads may each search an
// observation. A fault in the input is logged and returned, and a fault in the device or the logs is thrown.
// The folder and the machine must outlive it.
class Searcher {
 public:
  Searcher(io::OutputFolder& output, Machine& its_machine, const ProductSettings& settings)
      : machine(its_machine),
        recogniser(output, machine.pool),
        products(output, settings, machine.pool.threads()),
        output_(output),
        exports_series_(settings.exports.contains("tim")) {}

  // How the log has an observation, once it has been searched or recognised.
  struct Searched {
    std::string id;
    io::Status status;
  };
  // Searches files, unless the log has them. Throws StoppedEarly if the job is stopped before that is known.
  Searched search(const Job& job, const Inputs& inputs);
  // Searches a stream, and returns its record. `standby` and `identity` are as in SearchContext.
  io::Json search(const Job& job, io::Feed& feed, Standby* standby = nullptr,
                  std::function<io::Observation()> identity = {});
  // Logs a failed observation for a stream that had no usable header.
  void refuse(const Job& job, const std::string& input, const std::string& error);
  // Whether an export or a VOEvent could not be written.
  bool products_failed() const { return products.failed() || series_failed_; }

  Machine& machine;
  Recogniser recogniser;
  Products products;

 private:
  class Logger;

  // Gives the observation its id. Returns how the log has it, if it is not to be searched again.
  std::optional<Searched> recognise(const Job& job, const Inputs& inputs, io::Observation& observation);
  // Searches without test signals and without logging. Returns nothing if the search could not be planned.
  std::optional<std::vector<Candidate>> search_unlogged(const Job& job, const Inputs& inputs,
                                                        io::Observation observation);

  // Writes the export `tim` of a logged observation, if that is asked for. A fault is logged and remembered.
  void export_series(const Job& job, const Inputs& inputs, const std::string& id);

  io::OutputFolder& output_;
  bool exports_series_;
  std::atomic<bool> series_failed_ = false;
};

}  // namespace beamsift::app
