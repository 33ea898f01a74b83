#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "pipeline/graph/memory_plan.hpp"

namespace beamsift::app {

// Shares the memory allowed among searches that run at once. Safe from any thread.
class MemoryLedger {
 public:
  // The memory is free for others once this is gone.
  using Loan = std::shared_ptr<void>;

  MemoryLedger(const Backend& backend, const BufferSettings& settings)
      : backend_(backend), settings_(settings) {}

  // As they were when no search last held any of the card's memory.
  BackendLimits limits();
  MemoryBudget budget() { return memory_budget(limits(), settings_); }
  // Waits until the amount fits beside the other loans. If it must, it first calls `on_wait`.
  Loan borrow(const MemoryBudget& amount, const std::function<void()>& on_wait);

 private:
  void add(const MemoryBudget& amount, Index sign);

  const Backend& backend_;
  BufferSettings settings_;
  std::mutex mutex_;
  std::condition_variable returned_;
  BackendLimits limits_;
  MemoryBudget lent_;
};

}  // namespace beamsift::app
