#pragma once

#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace beamsift {

// The threads of one graph. If a stage throws, `abort` is called, and it must end every wait in the others.
// join() waits for them all, and then throws the first error.
class StageGroup {
 public:
  explicit StageGroup(std::function<void()> abort) : abort_(std::move(abort)) {}
  StageGroup(const StageGroup&) = delete;
  StageGroup& operator=(const StageGroup&) = delete;
  ~StageGroup() {
    if (!threads_.empty()) abort_();
  }

  void start(std::function<void()> stage) {
    threads_.emplace_back([this, stage = std::move(stage)] {
      try {
        stage();
      } catch (...) {
        std::call_once(failed_, [&] { error_ = std::current_exception(); });
        abort_();
      }
    });
  }

  void join() {
    threads_.clear();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::function<void()> abort_;
  std::once_flag failed_;
  std::exception_ptr error_;
  std::vector<std::jthread> threads_;
};

}  // namespace beamsift
