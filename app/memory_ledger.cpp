#include "app/memory_ledger.hpp"

#include <array>

namespace beamsift::app {
namespace {

constexpr std::array kMemoryKinds{&MemoryBudget::host_bytes, &MemoryBudget::device_bytes,
                                  &MemoryBudget::stream_bytes};

}  // namespace

BackendLimits MemoryLedger::limits() {
  const std::lock_guard lock(mutex_);
  if (lent_.device_bytes == 0) limits_ = backend_.limits();
  return limits_;
}

void MemoryLedger::add(const MemoryBudget& amount, Index sign) {
  for (const auto kind : kMemoryKinds) lent_.*kind += sign * amount.*kind;
}

MemoryLedger::Loan MemoryLedger::borrow(const MemoryBudget& amount, const std::function<void()>& on_wait) {
  const MemoryBudget allowed = budget();
  const auto fits = [&] {
    return std::ranges::all_of(kMemoryKinds, [&](auto kind) {
      return amount.*kind == 0 || lent_.*kind == 0 || lent_.*kind + amount.*kind <= allowed.*kind;
    });
  };
  std::unique_lock lock(mutex_);
  if (!fits()) on_wait();
  returned_.wait(lock, fits);
  add(amount, 1);
  return {nullptr, [this, amount](void*) {
            const std::lock_guard returning(mutex_);
            add(amount, -1);
            returned_.notify_all();
          }};
}

}  // namespace beamsift::app
