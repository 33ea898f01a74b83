#pragma once

// The options and the entry point of each command. Each command is in the file of its name, and
// docs/commands.md is its reference. An entry point prints its results to stdout and returns the exit status.
// It throws UsageError for a mistake of the user's, and any other exception for a failure.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "io/plots/plots.hpp"
#include "library/inputs.hpp"
#include "pipeline/drift/cadence/roles.hpp"
#include "pipeline/drift/cadence/signal.hpp"
#include "pipeline/drift/signal/scene.hpp"

namespace beamsift::app {

// The exit statuses. The systemd units do not restart the daemon after kMisused, so that status is only for
// mistakes that would recur.
constexpr int kDone = 0;
constexpr int kFailed = 1;
constexpr int kMisused = 2;

// Searches files, or standard input if the one file is "-". With a shard, it searches only that share.
int search(const config::Config& config, const Paths& files, Grouping grouping, std::optional<Shard> given);
// Joins the logs in the shards' output folders. With no folders, it follows the nodes through the broker.
int merge(const config::Config& config, const Paths& folders);
// Runs the daemon until its inputs end or a signal stops it. On SIGHUP it calls `reload` for new settings.
int serve(const config::Config& config, const std::function<config::Config()>& reload);
// `serve --check`: validates the daemon's configuration and prints its plans. It listens on no port.
int check(const config::Config& config);
// Prints the header of each file.
int info(const config::Config& config, const Paths& files, bool as_json);

struct CadenceOptions {
  std::filesystem::path directory;
  RoleChoices roles;
  EventRules rules;
  bool as_json = false;
  std::string observation;  // if this is set, only the cadence that has that observation is judged
};
// Lists the tones in an output folder that are in a cadence's ON scans and not in its OFF scans.
int cadence(const config::Config& config, const CadenceOptions& options);

struct CandidatesOptions {
  std::filesystem::path directory;
  CandidateFilter filter;
  std::string format = "table";
  bool follow = false;
  std::filesystem::path into;  // a folder for the exported files; empty for stdout
  bool replace = false;        // whether a filtered export may replace a full one there
  // If either is set, the candidates come from the highest value of a field down, and by default of the S/N.
  std::optional<std::string> sort;
  std::optional<Index> top;
  std::optional<double> dm;  // of the time series
};
// Lists or exports the logged candidates that pass the filter.
int candidates(const config::Config& config, const CandidatesOptions& options);
// `candidates --format tim`: writes dedispersed time series.
int export_series(const config::Config& config, const CandidatesOptions& options);

struct ResultOptions {
  std::filesystem::path directory;
  CandidateFilter filter;
  std::vector<std::string> ids;
  bool as_json = false;
};
// Lists the emitters that recur.
int sources(const config::Config& config, const ResultOptions& options);
// Gives the time on each target, the completeness and the limits.
int summary(const config::Config& config, const ResultOptions& options);
// Measures the bursts that the ids name, and writes their dedispersed cut-outs in the folder's bursts/.
int measure(const ResultOptions& options);

struct PlotOptions {
  std::filesystem::path directory;
  std::vector<std::string> ids;  // of candidates or observations; empty for the `top` that pass the filter
  CandidateFilter filter;
  Index top = 100;
  bool cadences = false;
  std::filesystem::path into;  // the folder for the pictures; empty for the usual one
  io::PlotView view;
};
// Draws candidates and overviews of observations, in the folder's plots/.
int plot(const config::Config& config, const PlotOptions& options);
// `plot --cadence`: draws the scans of each event one above the other.
int plot_cadences(const config::Config& config, const PlotOptions& options, CadenceOptions chosen);

struct ViewOptions {
  std::filesystem::path directory;
  Address address{"127.0.0.1", 7180};
  std::vector<std::string> hosts;  // further host names by which the page may be asked for
};
// Serves the page for an output folder, until SIGTERM or SIGINT. `cadence` gives the scans' roles and the
// rules.
int view(const config::Config& config, const ViewOptions& options, const CadenceOptions& cadence);

struct SendOptions {
  bool spead = false;
  Address address;
  std::optional<double> speed;  // unset: real time for SPEAD, and as fast as the receiver takes it for TCP
  Index repeats = 1;  // how many times each observation's samples are sent, as one longer observation
};
// Replays files to a daemon over TCP or SPEAD.
int send(const config::Config& config, const Paths& files, Grouping grouping, const SendOptions& options);

struct SimulateOptions {
  bool for_pulses = false;
  // The five values below default to those of a GBT band for tones, and of a MeerKAT band for pulses.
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
  bool busy = false;         // adds the interference of a busy site
  double shared_sigmas = 0;  // of noise that all beams share
  // These are for voltages.
  Index antennas = 8;
  Index beams = 4;
  Index bits = 8;
  VoltageSettings voltages{.fft_size = 4096};
  Index antenna_tones = 0;
};
// Writes one SIGPROC file for each beam, and beside each a file that lists its signals.
int simulate(const Paths& files, const SimulateOptions& options);
// `simulate FILE.raw`: writes GUPPI RAW, the recipe of its beams, and the list of its signals.
int simulate_voltages(const std::filesystem::path& file, const SimulateOptions& options);
// The tone that one --tone flag describes. Throws UsageError if it is malformed or outside the band.
Tone make_tone(const Header& header, const std::vector<double>& values);

struct BenchOptions {
  std::vector<std::string> workloads;
  bool as_json = false;
  Index runs = 5;
  Index coarse_channels = 0;  // 0: the workload's own
  Index antennas = 64;        // this and the next are for voltages
  Index spectra = 0;          // 0: the workload's own
  Index tones = 20;           // per coarse channel
  double tone_snr = 20;
  Index beams = 0;     // 0: the workload's own
  double seconds = 0;  // likewise
  double pulse_snr = 20;
  double pulse_band = 1;  // the share of the band that each pulse fills
  double impulses = 0;    // undispersed pulses a minute
  bool busy = false;      // adds the interference of a busy site
  bool live = false;      // draws the samples during each run, and holds only a few blocks of them
};
// Times the searches on simulated data. It fails if they miss too many of the simulated signals.
int bench(const config::Config& config, const BenchOptions& options);

}  // namespace beamsift::app
