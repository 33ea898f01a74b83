#include "library/memory_ledger.hpp"

#include <array>

#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

constexpr std::array kMemoryKinds{&MemoryBudget::host_bytes, &MemoryBudget::device_bytes,
                                  &MemoryBudget::stream_bytes};

}  // namespace

BackendLimits MemoryLedger::limits() {
  const std::lock_guard lock(mutex_);
  if (lent_.device_bytes == 0) limits_ = backend_.limits();
  return limits_;
}

BufferSettings MemoryLedger::room() {
  const MemoryBudget allowed = memory_budget(limits(), settings_);
  const std::lock_guard lock(mutex_);
  BufferSettings settings = settings_;
  settings.host_bytes = std::max<Index>(allowed.host_bytes - standing_.host_bytes, 1);
  settings.device_bytes = std::max<Index>(allowed.device_bytes - standing_.device_bytes, 1);
  settings.stream_bytes = allowed.stream_bytes;
  return settings;
}

void MemoryLedger::add(const MemoryBudget& amount, Term term, Index sign) {
  for (const auto kind : kMemoryKinds) {
    lent_.*kind += sign * amount.*kind;
    if (term == Term::standing) standing_.*kind += sign * amount.*kind;
  }
  changed_.notify_all();
}

MemoryLedger::Loan MemoryLedger::borrow(const MemoryBudget& amount, Term term,
                                        const std::function<void()>& on_wait) {
  const MemoryBudget allowed = memory_budget(limits(), settings_);
  const auto fits_beside = [&](const MemoryBudget& others) {
    return std::ranges::all_of(kMemoryKinds, [&](auto kind) {
      return amount.*kind == 0 || others.*kind == 0 || others.*kind + amount.*kind <= allowed.*kind;
    });
  };
  std::unique_lock lock(mutex_);
  if (!fits_beside(lent_)) on_wait();
  changed_.wait(lock, [&] { return fits_beside(lent_) || !fits_beside(standing_); });
  if (!fits_beside(lent_)) throw MemoryError("the SPEAD inputs hold the memory that it needs");
  add(amount, term, 1);
  return {nullptr, [this, amount, term](void*) {
            const std::lock_guard returning(mutex_);
            add(amount, term, -1);
          }};
}

}  // namespace beamsift
