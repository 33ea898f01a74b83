#pragma once

#include <condition_variable>
#include <set>
#include <thread>

#include "io/products/cutout_store.hpp"
#include "io/products/outcomes.hpp"
#include "pipeline/cutout/excerpt.hpp"

namespace beamsift::io {

// Writes cut-outs on threads of its own, strongest first. Safe from any thread.
class CutoutWriter {
 public:
  struct Request {
    std::string id;
    CutoutStore::Claim claim;
    std::shared_ptr<Source> source;
    Cut cut;
  };

  CutoutWriter(const OutputFolder& output, Index budget_bytes, Index threads);
  // Finishes those that wait.
  ~CutoutWriter();

  // Never waits. If too many do, the weakest are given up.
  void add(std::vector<Request> requests);
  // Whether one of that id is waiting or being written.
  bool is_making(const std::string& id);
  Json counts() const { return outcomes_.record(); }

 private:
  void work(const std::stop_token& stop);
  void write(const Request& request);

  CutoutStore store_;
  Outcomes outcomes_{"written", "over_budget", "crowded_out", "no_samples", "failed"};
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::multimap<double, Request, std::greater<>> waiting_;
  std::set<std::string> making_;
  std::vector<std::jthread> workers_;
};

}  // namespace beamsift::io
