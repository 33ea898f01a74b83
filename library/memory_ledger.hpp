#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "pipeline/graph/memory_plan.hpp"

namespace beamsift {

// Shares the memory allowed among searches that run at once. Safe from any thread.
class MemoryLedger {
 public:
  // The memory is free for others once this is gone.
  using Loan = std::shared_ptr<void>;
  // A standing loan is not expected back, so nobody waits for it.
  enum class Term { passing, standing };

  MemoryLedger(const Backend& backend, const BufferSettings& settings)
      : backend_(backend), settings_(settings) {}

  // As they were when no search last held any of the card's memory.
  BackendLimits limits();
  // The settings, with their limits lowered by the standing loans.
  BufferSettings room();
  // Waits until the amount fits beside the other loans. If it must, it first calls `on_wait`. Throws
  // MemoryError if it does not fit beside the standing ones.
  Loan borrow(const MemoryBudget& amount, Term term, const std::function<void()>& on_wait);

 private:
  void add(const MemoryBudget& amount, Term term, Index sign);

  const Backend& backend_;
  BufferSettings settings_;
  std::mutex mutex_;
  std::condition_variable changed_;
  BackendLimits limits_;
  MemoryBudget lent_;
  MemoryBudget standing_;  // of those
};

}  // namespace beamsift
