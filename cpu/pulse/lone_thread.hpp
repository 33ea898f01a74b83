#pragma once

#include <atomic>

namespace beamsift::cpu {

// A team of one thread. pipeline/pulse/cleaning/team.hpp states the contract.
struct LoneThread {
  static constexpr int kAtOnce = 1;

  template <class Body>
  void for_each(int count, const Body& body) const {
    for (int i = 0; i < count; ++i) body(i);
  }
  template <class Body>
  void for_each(int rows, int columns, const Body& body) const {
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) body(row, column);
    }
  }
  void sync() const {}
  template <class T, class Join>
  T combine(T value, const Join& /*join*/) const {
    return value;
  }
  void prefetch(const void* address) const { __builtin_prefetch(address); }
  int take_place(int* counter) const { return std::atomic_ref(*counter).fetch_add(1); }
};

}  // namespace beamsift::cpu
