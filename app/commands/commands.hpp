#pragma once

// Each command's options and its entry point, which returns the exit status. Each command has
// a file of its name.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "library/inputs.hpp"
#include "pipeline/drift/cadence/roles.hpp"
#include "pipeline/drift/cadence/signal.hpp"

namespace beamsift::app {

constexpr int kDone = 0;
constexpr int kFailed = 1;
constexpr int kMisused = 2;

int search(const config::Config& config, const Paths& files, Grouping grouping, std::optional<Shard> given);
// Of shards' folders or, with none, of the nodes.
int merge(const config::Config& config, const Paths& folders);
// `reload` reads the configuration again.
int serve(const config::Config& config, const std::function<config::Config()>& reload);
int check(const config::Config& config);
int info(const config::Config& config, const Paths& files, bool as_json);

struct CadenceOptions {
  std::filesystem::path directory;
  RoleChoices roles;
  EventRules rules;
  bool as_json = false;
};
int cadence(const config::Config& config, const CadenceOptions& options);

struct CandidatesOptions {
  std::filesystem::path directory;
  CandidateFilter filter;
  std::string format = "table";
  bool follow = false;
  std::filesystem::path into;  // empty: stdout
  bool replace = false;        // a full export there, with a filtered one
};
int candidates(const CandidatesOptions& options);

struct PlotOptions {
  std::filesystem::path directory;
  std::vector<std::string> ids;  // of lines or observations; empty: the strongest that pass the filter
  CandidateFilter filter;
  Index top = 100;
  bool cadences = false;
};
int plot(const config::Config& config, const PlotOptions& options);
int plot_cadences(const config::Config& config, const PlotOptions& options, CadenceOptions chosen);

// `hosts` are further names by which the page may be asked for.
int view(const std::filesystem::path& directory, const Address& address,
         const std::vector<std::string>& hosts);

struct SendOptions {
  bool spead = false;
  Address address;
  std::optional<double> speed;  // unset: real time for SPEAD, and as fast as the receiver takes it for TCP
};
int send(const config::Config& config, const Paths& files, Grouping grouping, const SendOptions& options);

struct SimulateOptions {
  Paths files;  // one per beam
  bool for_pulses = false;
  // Unset: as in a GBT band for tones, and a MeerKAT band for pulses.
  std::optional<Index> spectra;
  std::optional<Index> channels;
  std::optional<double> channel_hz;
  std::optional<double> spectrum_s;
  std::optional<double> first_channel_mhz;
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
  std::vector<std::vector<double>> pulses;  // s, DM, S/N, and optionally width in s and a band in MHz
  Index random_pulses = 0;
  double dm_max = 1000;
  Index rfi_pulses = 0;
};
int simulate(const SimulateOptions& options);

struct BenchOptions {
  std::vector<std::string> workloads;
  bool as_json = false;
  Index runs = 5;
  Index coarse_channels = 0;  // 0: the workload's own
  Index tones = 20;           // per coarse channel
  double tone_snr = 20;
  Index beams = 0;  // 0: the workload's own
  double seconds = 120;
  double pulse_snr = 20;
  double pulse_band = 1;  // the share that each pulse fills
  double impulses = 0;    // a minute
  bool live = false;      // draws the samples during each run, and holds only a few blocks of them
};
int bench(const config::Config& config, const BenchOptions& options);

}  // namespace beamsift::app
