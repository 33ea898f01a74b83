// The CPU's search for impulses (pipeline/pulse/cleaning/suspects.hpp), and their removal.

#include <atomic>
#include <span>

#include "cpu/pulse/cleaning_alarms.hpp"
#include "cpu/pulse/kernels.hpp"
#include "pipeline/pulse/cleaning/finder.hpp"

namespace beamsift::cpu {
namespace {

// A team of one thread. team.hpp states the contract.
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
  void recheck(const Alarms& alarms, AlarmRuns runs, Range which) const {
    for (Index run = which.begin; run < which.end; ++run) {
      std::uint8_t& value = alarms.values[runs.first + run];
      if (is_pending(value) && open_alarm_value(alarms, runs.spectra(run)) == 0) value |= kAnswered;
    }
  }
  void prefetch(const void* address) const { __builtin_prefetch(address); }
  int take_place(int* counter) const { return std::atomic_ref(*counter).fetch_add(1); }
};

}  // namespace

void CpuPulseKernels::find_suspects(const ImpulseSearch& search) {
  const int windows = search.windows();
  pool_.for_each(Index{search.cleaned.beams} * windows, 1, [&](Index item) {
    LoneThread team;
    TeamScratch scratch;
    SuspectFinder(search, static_cast<int>(item / windows), static_cast<int>(item % windows), team, scratch)
        .run();
  });
}

void CpuPulseKernels::mask_impulses(const ChunkSamples& cleaned, const SampleBox* boxes, Index count) {
  for (const SampleBox& box : std::span(boxes, count)) {
    for (int i = 0; i < box.channels; ++i)
      std::fill_n(cleaned.row(box.beam, box.first_channel + i) + box.first_spectrum, box.spectra, kAbsent);
  }
}

}  // namespace beamsift::cpu
