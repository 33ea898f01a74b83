// The daemon's routes for monitoring. docs/monitoring.md is the reference for what they hold.

#include "app/service/daemon.hpp"
// The header above includes io/net/asio.hpp, which must come before any other part of Asio.

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>

#include "app/page/routes.hpp"
#include "pipeline/core/text.hpp"

namespace beamsift::app {
namespace {

// The state is `stuck` after a task has not advanced for this long. It agrees with the watchdog in the
// systemd units, where one step may take three quarters of 120 s.
constexpr double kStuckS = 90;

// A Prometheus metric that is made from one key of each input's status. If the metric has a label, the key
// holds an object, with a number for each value of the label.
struct Metric {
  const char* key;
  std::string_view name;
  const char* label;
  const char* help;
};

constexpr auto kMetrics = std::to_array<Metric>({
    {"observations", "observations_total", "status", "Observations that have ended."},
    {"candidates", "candidates_total", "verdict", "Lines found."},
    {"candidates_per_s", "candidates_per_second", nullptr, "Lines found, over the last minute or so."},
    {"searched_s", "searched_seconds_total", nullptr, "Observing time searched."},
    {"real_time_factor", "real_time_factor", nullptr,
     "Observing time searched over the time that it took, lately."},
    {"flagged_fraction", "flagged_ratio", nullptr, "Share of samples taken out as interference, lately."},
    {"latency_s", "latency_seconds", nullptr,
     "From the arrival of the last block's last sample to its candidates."},
    {"backlog_s", "backlog_seconds", nullptr, "Observing time that has arrived and waits to be read."},
    {"queues", "queue_depth", "queue", "Blocks read and not sifted, and candidates not written."},
    {"stage_s", "stage_seconds_total", "stage", "Time that each stage was busy, summed over its workers."},
    {"injections", "injections_total", "outcome", "Injections whose candidates can no longer come."},
    {"recovered_fraction", "injections_recovered_ratio", nullptr,
     "Share of the injections searched that were recovered."},
    {"recovered_snr_ratio", "injections_snr_ratio", nullptr,
     "Mean of reported over injected S/N, of those recovered."},
    {"bytes", "received_bytes_total", nullptr, "Bytes received."},
    {"packets", "packets_total", nullptr, "Packets that the sockets delivered."},
    {"packets_dropped", "packets_dropped_total", "reason", "Packets that were not used."},
    {"heaps_expected", "heaps_expected_total", nullptr, "Heaps that the observations should have had."},
    {"heaps_lost", "heaps_lost_total", "reason", "Heaps that were not searched."},
    {"spectra_lost", "spectra_lost_total", "reason",
     "Spectra of single beams that the others went on without."},
    {"connections", "connections", nullptr, "Open connections."},
    {"connections_refused", "connections_refused_total", "reason", "Connections that were turned away."},
});

// Quotes a label's value. Once control characters are gone, JSON escapes text as Prometheus does.
std::string quoted_label(const std::string& text) {
  return io::Json(printable(text)).dump(-1, ' ', false, io::Json::error_handler_t::replace);
}

std::string metric_family(const std::string& name, const char* help, const std::string& samples) {
  if (samples.empty()) return {};
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n{3}", name, help,
                     name.ends_with("_total") ? "counter" : "gauge", samples);
}

std::string product_metrics(const io::Json& status) {
  const auto by_outcome = [](const char* name, const std::string& labels, const io::Json& counts) {
    std::string samples;
    for (const auto& entry : counts.items())
      samples += fmt::format("{}{{{}outcome=\"{}\"}} {}\n", name, labels, entry.key(), entry.value().dump());
    return samples;
  };
  constexpr const char* kCutouts = "beamsift_cutouts_total";
  constexpr const char* kTriggers = "beamsift_triggers_total";
  std::string runs;
  for (Index number = 0; const io::Json& trigger : status.at("triggers")) {
    runs += by_outcome(
        kTriggers, fmt::format("trigger=\"{}\",program={},", number++, quoted_label(trigger.at("program"))),
        trigger.at("runs"));
  }
  return metric_family(kCutouts, "Candidates whose cut-outs have been dealt with.",
                       by_outcome(kCutouts, "", status.at("cutouts"))) +
         metric_family(kTriggers, "Lines that passed a trigger's filter and have been dealt with.", runs);
}

// Turns the answer of /api/status into Prometheus's text format, so that the two cannot disagree.
std::string metrics_text(const io::Json& status) {
  const auto single = [](const std::string& name, const char* help, const std::string& labels, double value) {
    return metric_family(name, help, fmt::format("{}{} {}\n", name, labels, value));
  };
  std::string text =
      single("beamsift_info", "The version and the back end.",
             fmt::format("{{version={},backend={},device={}}}", quoted_label(status.at("version")),
                         quoted_label(status.at("backend")), quoted_label(status.at("device"))),
             1) +
      single("beamsift_healthy", "1 while it runs, has no fault and no stage is stuck.", "",
             status.at("state") == "running" ? 1 : 0) +
      single("process_resident_memory_bytes", "Resident memory.", "", status.at("resident_bytes")) +
      single("process_open_fds", "Open files.", "", status.at("open_files"));
  for (const Metric& metric : kMetrics) {
    const std::string name = fmt::format("beamsift_{}", metric.name);
    std::string samples;
    for (const io::Json& input : status.at("inputs")) {
      if (!input.contains(metric.key)) continue;
      for (const auto& entry : input.at(metric.key).items()) {
        samples +=
            fmt::format("{}{{input={}{}}} {}\n", name, quoted_label(input.at("input")),
                        metric.label != nullptr ? fmt::format(",{}=\"{}\"", metric.label, entry.key()) : "",
                        entry.value().dump());
      }
    }
    text += metric_family(name, metric.help, samples);
  }
  return text + product_metrics(status);
}

Index resident_bytes() {
  Index all_pages = 0;
  Index resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

Index open_files() {
  std::error_code error;
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd", error), {});
}

}  // namespace

io::HttpServer::Routes Daemon::monitoring_routes() const {
  const auto state = [this](const std::vector<std::string>& faults) -> std::string {
    if (seconds_between(monitor_.last_well(), time_now()) > kStuckS) return "stuck";
    if (stop_.stop_requested()) return "stopping";
    return faults.empty() ? "running" : "failing";
  };
  const auto status = [this, state, since = Stopwatch()] {
    const std::vector<std::string> faults = monitor_.faults();
    io::Json record{{"version", BEAMSIFT_VERSION},
                    {"backend", searcher_.machine.backend->name()},
                    {"device", searcher_.machine.backend->device()},
                    {"state", state(faults)},
                    {"faults", faults},
                    {"uptime_s", since.seconds()},
                    {"resident_bytes", resident_bytes()},
                    {"open_files", open_files()},
                    {"inputs", monitor_.inputs_status()}};
    record.update(products().status());
    return record;
  };
  const auto health = [this, state](const io::HttpQuery&) {
    const std::vector<std::string> faults = monitor_.faults();
    const std::string now = state(faults);
    if (now == "running") return io::HttpReply{.body = "ok\n"};
    io::HttpReply reply{.status = 503, .body = now + '\n'};
    for (const std::string& fault : faults) reply.body += printable(fault) + '\n';
    return reply;
  };
  const auto metrics = [status](const io::HttpQuery&) {
    return io::HttpReply{200, "text/plain; version=0.0.4; charset=utf-8", metrics_text(status())};
  };
  return {{"/healthz", {.answer = health, .by_any_name = true}},
          {"/api/status", json_route(status)},
          {"/api/completeness", json_route([this] { return monitor_.completeness(); })},
          {"/metrics", {.answer = metrics, .by_any_name = true}}};
}

}  // namespace beamsift::app
