// The CPU's search for impulses (pipeline/pulse/cleaning/suspects.hpp), and their removal.

#include <span>

#include "cpu/pulse/cleaning_alarms.hpp"
#include "cpu/pulse/kernels.hpp"
#include "cpu/pulse/lone_thread.hpp"
#include "pipeline/pulse/cleaning/finder.hpp"
#include "pipeline/pulse/cleaning/lone_spikes.hpp"

namespace beamsift::cpu {
namespace {

// The team that finder.hpp asks for.
struct FinderTeam : LoneThread {
  void recheck(const Alarms& alarms, AlarmRuns runs, IntRange which) const {
    for (int run = which.begin; run < which.end; ++run) {
      std::uint8_t& value = alarms.values[runs.first + run];
      if (is_pending(value) && open_alarm_value(alarms, runs.spectra(run)) == 0) value |= kAnswered;
    }
  }
};

}  // namespace

void CpuPulseKernels::find_lone_spikes(const ImpulseSearch& search) {
  pool_.for_each(search.cleaned.beams, 1, [&](Index beam) {
    for (int time = 0; time < search.cleaned.chunk; ++time) {
      LoneSpikeJudge(search, static_cast<int>(beam), time).run([&](const ImpulseSuspect& suspect) {
        search.suspects[LoneThread().take_place(search.suspect_count)] = suspect;
      });
    }
  });
  for (const ImpulseSuspect& suspect : std::span(search.suspects, *search.suspect_count))
    take_lone_spike(search, suspect, [](std::uint32_t& word, std::uint32_t bits) { word |= bits; });
}

void CpuPulseKernels::find_suspects(const ImpulseSearch& search) {
  const int windows = search.windows();
  pool_.for_each(Index{search.cleaned.beams} * windows, 1, [&](Index item) {
    FinderTeam team;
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
