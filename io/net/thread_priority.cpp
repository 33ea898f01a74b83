#include "io/net/thread_priority.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace beamsift::io {
namespace {

// This gives a thread 28 times an ordinary one's share of a core. It needs CAP_SYS_NICE or RLIMIT_NICE, and
// the systemd units allow just this much.
constexpr int kHurriedNice = -15;
// From Linux 6.12, a thread that asks for shorter turns than the usual 1 to 3 ms may interrupt another as
// soon as it wakes. That needs no privilege. This is long enough for a few batches of packets.
constexpr std::uint64_t kHurriedTurnNs = 500'000;

// The kernel's struct sched_attr, which the C library declares only from glibc 2.41.
struct Scheduling {
  std::uint32_t size = sizeof(Scheduling);
  std::uint32_t policy = SCHED_OTHER;
  std::uint64_t flags = 0;
  std::int32_t nice = 0;
  std::uint32_t priority = 0;
  std::uint64_t runtime_ns = 0;
  std::uint64_t deadline_ns = 0;
  std::uint64_t period_ns = 0;
};

}  // namespace

// On Linux, process 0 stands for the calling thread alone.
void hurry_this_thread() {
  if (sched_getscheduler(0) != SCHED_OTHER) return;
  if (getpriority(PRIO_PROCESS, 0) > kHurriedNice) setpriority(PRIO_PROCESS, 0, kHurriedNice);
  const Scheduling wanted{.nice = getpriority(PRIO_PROCESS, 0), .runtime_ns = kHurriedTurnNs};
  syscall(SYS_sched_setattr, 0, &wanted, 0);
}

}  // namespace beamsift::io
