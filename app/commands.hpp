#pragma once

// Each command's options and its entry point, which returns the exit status. main.cpp holds the
// flags; each command has a file of its name.

#include <filesystem>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace beamsift::app {

constexpr int kDone = 0;
constexpr int kFailed = 1;
constexpr int kMisused = 2;

using Paths = std::vector<std::filesystem::path>;

// What several files are to each other.
enum class Grouping { separate, beams, consecutive };

int search(const config::Config& config, const Paths& files, Grouping grouping);
int serve(const config::Config& config);
int check(const config::Config& config);
int info(const config::Config& config, const Paths& files, bool as_json);

struct SimulateOptions {
  Paths files;  // one per beam
  Index spectra = 16;
  Index channels = 65536;
  double channel_hz = 2.7939677238464355;
  double spectrum_s = 18.253611008;
  double first_channel_mhz = 8421.38671875;
  bool ascending = false;
  Index coarse_size = 0;
  double rolloff = 0;
  bool dc_spike = false;
  std::string source = "SIMULATED";
  Index seed = 1;
  std::vector<std::vector<double>> tones;  // MHz, Hz/s, S/N and optionally width in Hz
  Index random_tones = 0;
  double snr = 20;
  double max_drift_hz_s = 4;
  Index rfi_tones = 0;
  Index rfi_impulses = 0;
};
int simulate(const SimulateOptions& options);

struct BenchOptions {
  std::vector<std::string> workloads;
  bool as_json = false;
  Index runs = 5;
  Index coarse_channels = 0;  // 0: the workload's own
  Index tones = 20;           // per coarse channel
  double tone_snr = 20;
};
int bench(const config::Config& config, const BenchOptions& options);

}  // namespace beamsift::app
