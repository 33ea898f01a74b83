#include "io/formats/library_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

namespace beamsift::io {
namespace {

constexpr std::string_view kServeLibraries = "--serve-file-libraries";
// The time limit of a call. It counts processor time, so a slow disk does not matter. A sound file's header
// takes milliseconds, and the margin is a judgement.
constexpr double kMostCallS = 4;
// A call gets extra time to decode its bytes at this rate. It is a judgement, meant to be slower than any
// HDF5 filter.
constexpr double kLeastBytesPerS = 5e6;

std::string library_program = "/proc/self/exe";

// One end of the socket between the two processes. Each transfer is two sizes, the message as CBOR, and then
// the raw bytes. The methods return false if the other process has gone.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  bool send(const Message& message, std::span<const std::byte> bytes) const {
    const std::vector<std::uint8_t> text = Message::to_cbor(message);
    const std::array sizes{text.size(), bytes.size()};
    return send_all(std::as_bytes(std::span(sizes))) && send_all(std::as_bytes(std::span(text))) &&
           send_all(bytes);
  }

  bool receive(Message& message, std::vector<std::byte>& bytes) const {
    std::array<std::size_t, 2> sizes{};
    if (!receive_all(std::as_writable_bytes(std::span(sizes)))) return false;
    std::vector<std::uint8_t> text(sizes[0]);
    bytes.resize(sizes[1]);
    if (!receive_all(std::as_writable_bytes(std::span(text))) || !receive_all(bytes)) return false;
    message = Message::from_cbor(text, true, false);
    return !message.is_discarded();
  }

 private:
  bool send_all(std::span<const std::byte> bytes) const {
    for (ssize_t count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
      count = TEMP_FAILURE_RETRY(::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
      if (count <= 0) return false;
    }
    return true;
  }
  bool receive_all(std::span<std::byte> bytes) const {
    for (ssize_t count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
      count = TEMP_FAILURE_RETRY(recv(socket_, bytes.data(), bytes.size(), MSG_WAITALL));
      if (count <= 0) return false;
    }
    return true;
  }

  int socket_;
};

// Starts the library process, and starts it again after a crash. That process ends when its socket closes, so
// it does not outlive this one.
class LibraryProcess {
 public:
  Message call(const Message& arguments, std::vector<std::byte>& bytes) {
    const std::lock_guard lock(mutex_);
    // After a fork, as by Python's multiprocessing, the socket is the parent's, and its answers would be
    // mixed up.
    if (const pid_t self = getpid(); std::exchange(owner_, self) != self && socket_ >= 0)
      close(std::exchange(socket_, -1));
    for (;;) {
      const bool fresh = socket_ < 0;
      if (fresh) start();
      Message result;
      if (const Channel channel(socket_); channel.send(arguments, {}) && channel.receive(result, bytes))
        return result;
      const bool spun = stop() == SIGPROF;
      // An earlier file may have corrupted the process's memory, so only a crash of a fresh process is blamed
      // on this file.
      if (fresh || spun) {
        throw LibraryFault(fmt::format("it is damaged: the {} library {} on it",
                                       arguments.at("call") == "fits" ? "CFITSIO" : "HDF5",
                                       spun ? "did not finish" : "crashed"));
      }
    }
  }

 private:
  // A lack of processes or descriptors says nothing about the file, which may be tried again.
  void start() {
    const auto refuse = [](int error) {
      throw MemoryError("the process that reads it could not be started: " +
                        std::generic_category().message(error));
    };
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) refuse(errno);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    // Its output is discarded, since a library's crash messages would be taken for beamsift's own.
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    // Ctrl-C and systemd signal every process, but the library process must go on while the search finishes
    // its work.
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&held, signal);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &held);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    std::string name = "beamsift";
    std::string flag(kServeLibraries);
    const std::array<char*, 3> arguments{name.data(), flag.data(), nullptr};
    const int error =
        posix_spawn(&process_, library_program.c_str(), &actions, &attributes, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    if (error != 0) {
      close(ends[0]);
      refuse(error);
    }
    socket_ = ends[0];
  }

  // Kills the process if it still runs, and returns the signal that ended it.
  int stop() {
    kill(process_, SIGKILL);
    close(std::exchange(socket_, -1));
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(process_, &status, 0));
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  }

  std::mutex mutex_;
  pid_t owner_ = 0;
  pid_t process_ = 0;
  int socket_ = -1;
};

// Runs one call in the library process. If it exceeds its time, SIGPROF ends the process.
Message answer(const Message& arguments, std::vector<std::byte>& bytes) try {
  const double seconds = kMostCallS + arguments.value("bytes", 0.0) / kLeastBytesPerS;
  const itimerval limit{.it_value = {.tv_sec = static_cast<time_t>(seconds)}};
  setitimer(ITIMER_PROF, &limit, nullptr);
  if (arguments.at("call") == "recipe") return describe_recipe(arguments.at("path"), bytes);
  return arguments.at("call") == "fits" ? describe_fits(arguments.at("path")) : answer_hdf5(arguments, bytes);
} catch (const std::exception& error) {
  bytes.clear();
  return {{"error", error.what()}};
}

}  // namespace

Message call_library(const Message& arguments, std::vector<std::byte>* bytes) {
  static LibraryProcess process;
  std::vector<std::byte> unwanted;
  Message result = process.call(arguments, bytes != nullptr ? *bytes : unwanted);
  if (result.contains("error")) throw InputError(result.at("error").get<std::string>());
  return result;
}

void set_library_program(std::string path) { library_program = std::move(path); }

void serve_library_calls_if_asked(int count, char** arguments) {
  if (count != 2 || arguments[1] != kServeLibraries) return;
  prctl(PR_SET_NAME, "beamsift-files");
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(SIGPROF, SIG_DFL);
  const Channel channel(STDIN_FILENO);
  Message call;
  for (std::vector<std::byte> bytes; channel.receive(call, bytes);) {
    const Message result = answer(call, bytes);
    if (!channel.send(result, bytes)) break;
  }
  _exit(0);
}

}  // namespace beamsift::io
