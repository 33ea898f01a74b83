#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "pipeline/graph/memory_plan.hpp"

namespace beamsift {

// Shares the memory allowed among searches that run at once. It only keeps accounts, and allocates nothing: a
// search borrows an amount here before it allocates that much. Safe from any thread.
class MemoryLedger {
 public:
  // Stands for borrowed memory, which is free for others once the last copy of the loan is destroyed.
  using Loan = std::shared_ptr<void>;
  // A `passing` loan ends with its search, so another search may wait for it. A `standing` loan is that of a
  // SPEAD input, which keeps its memory between observations, so no search waits for it.
  enum class Term { passing, standing };

  MemoryLedger(const Backend& backend, const BufferSettings& settings)
      : backend_(backend), settings_(settings) {}

  // The back end's limits, as they were the last time that no GPU memory was on loan. So running searches do
  // not lower the free memory that it reports.
  BackendLimits limits();
  // The settings, with their limits lowered by the standing loans.
  BufferSettings room();
  // Waits until the amount fits beside the other loans, and lends it. Calls `on_wait` first if it has to
  // wait. Throws MemoryError if the amount does not fit even beside the standing loans alone.
  Loan borrow(const MemoryBudget& amount, Term term, const std::function<void()>& on_wait);

 private:
  void add(const MemoryBudget& amount, Term term, Index sign);

  const Backend& backend_;
  BufferSettings settings_;
  std::mutex mutex_;
  std::condition_variable changed_;
  BackendLimits limits_;
  MemoryBudget lent_;
  MemoryBudget standing_;  // the part of `lent_` that is on standing loan
};

}  // namespace beamsift
