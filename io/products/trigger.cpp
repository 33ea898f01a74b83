#include "io/products/trigger.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <list>
#include <set>

namespace beamsift::io {
namespace {

// The process groups of the running programs, where a signal handler can read them. An entry of 0 is free.
std::array<std::atomic<pid_t>, 4096> process_groups;

void replace_group(pid_t old, pid_t fresh) {
  for (std::atomic<pid_t>& entry : process_groups) {
    if (pid_t expected = old; entry.compare_exchange_strong(expected, fresh)) return;
  }
}

void kill_groups_and_die(int signal) {
  for (const pid_t group : process_groups) {
    if (group > 0) kill(-group, SIGKILL);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// Starts the program in a process group of its own, with the default signal handlers and none of beamsift's
// files. What it prints goes to stderr, since stdout is for results. Its input is a file, so it cannot hold
// beamsift up by not reading. Returns 0 or an errno.
int spawn(std::vector<std::string> command, std::string_view input, pid_t& process) {
  const int file = memfd_create("candidate", MFD_CLOEXEC);
  if (file < 0) return errno;
  const std::shared_ptr<void> at_exit(nullptr, [file](void*) { close(file); });
  if (pwrite(file, input.data(), input.size(), 0) != std::ssize(input)) return errno;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, file, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  const int error =
      posix_spawn(&process, arguments.front(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

Trigger::Trigger(TriggerSettings settings)
    : settings_(std::move(settings)), worker_([this](const std::stop_token& stop) { work(stop); }) {}

Trigger::~Trigger() {
  worker_ = {};
  outcomes_.sum_up("trigger " + program());
}

void Trigger::end_with_process() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, kill_groups_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

// The rate limit is there to ride out interference, and must not cost the brightest burst its run. So past
// the limit, a candidate is still admitted if it is stronger than all of the last minute's, which few are. In
// case the S/N keeps rising, a candidate past twice the limit must be twice as strong. The factors are a
// judgement.
//
// Nor may one emitter use the limit up. A group that has had no run is admitted until so many groups have.
bool Trigger::has_room_for(const Candidate& candidate) {
  while (!admitted_.empty() && seconds_between(admitted_.front().time, time_now()) >= 60)
    admitted_.pop_front();
  if (std::ssize(admitted_) < settings_.per_minute) return true;
  std::set<std::string_view> groups;
  for (const Admitted& run : admitted_) groups.insert(run.group);
  if (std::ssize(groups) < settings_.per_minute && !groups.contains(candidate.group)) return true;
  const double strongest = std::ranges::max(admitted_, {}, &Admitted::snr).snr;
  return candidate.snr > (std::ssize(admitted_) < 2 * settings_.per_minute ? 1 : 2) * strongest;
}

void Trigger::offer(const Repeats::Signal& signal, std::string_view text) {
  if (!signal.is_shown(settings_.filter)) return;
  const std::lock_guard lock(mutex_);
  if (!has_room_for(signal.candidate)) {
    return outcomes_.add("rate_limited", fmt::format("trigger {}: not run for {}, which is past {} a minute",
                                                     program(), signal.candidate.id, settings_.per_minute));
  }
  admitted_.push_back({time_now(), signal.candidate.snr, signal.candidate.group});
  waiting_.push_back({signal.candidate.id, std::string(text) + '\n'});
  offered_.notify_all();
}

bool Trigger::start(Run& run) {
  run.started = time_now();
  const int error = spawn(settings_.command, run.input, run.process);
  if (error == 0)
    replace_group(0, run.process);
  else
    outcomes_.add("failed", fmt::format("trigger {}: cannot start it for {}: {}", program(), run.id,
                                        std::generic_category().message(error)));
  return error == 0;
}

bool Trigger::watch(Run& run) {
  int status = 0;
  if (waitpid(run.process, &status, WNOHANG) == 0) {
    if (run.killed || seconds_between(run.started, time_now()) < settings_.timeout_s) return true;
    kill(-run.process, SIGKILL);
    kill(run.process, SIGKILL);
    run.killed = true;
    outcomes_.add("timed_out", fmt::format("trigger {}: killed after {} s, for {}", program(),
                                           settings_.timeout_s, run.id));
    return true;
  }
  replace_group(run.process, 0);
  if (run.killed) return false;
  if (status == 0) {
    outcomes_.add("succeeded");
  } else {
    outcomes_.add("failed", fmt::format("trigger {}: it ended with {} {}, for {}", program(),
                                        WIFEXITED(status) ? "status" : "signal",
                                        WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), run.id));
  }
  return false;
}

void Trigger::work(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kWatchPeriod(20);
  const auto offered = [&] { return !waiting_.empty(); };
  std::list<Run> running;
  for (;;) {
    std::unique_lock lock(mutex_);
    if (!running.empty()) {
      offered_.wait_for(lock, kWatchPeriod, offered);
    } else if (!offered_.wait(lock, stop, offered)) {
      return;
    }
    std::vector<Run> fresh = std::exchange(waiting_, {});
    lock.unlock();
    for (Run& run : fresh) {
      if (start(run)) running.push_back(std::move(run));
    }
    running.remove_if([&](Run& run) { return !watch(run); });
  }
}

}  // namespace beamsift::io
