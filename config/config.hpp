#pragma once

// Everything that a configuration file can set, and the call that reads such a file. docs/configuration.md
// lists the keys. A default-constructed Config is what an empty file gives.

#include <filesystem>
#include <string>
#include <vector>

#include "io/input_settings.hpp"
#include "io/merge/nats_settings.hpp"
#include "io/products/product_settings.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift::config {

// `automatic` takes the GPU if there is one, and otherwise the CPU. `gpu` never falls back.
enum class BackendChoice : std::uint8_t { automatic, gpu, cpu };

struct Config {
  BackendChoice backend = BackendChoice::automatic;
  std::vector<int> gpus{0};  // the numbers of the cards to use; empty for all cards
  Index threads = 0;         // 0 for one thread per core
  std::filesystem::path output = "beamsift-out";
  bool join = true;  // whether files that continue each other are one observation
  ProductSettings products;
  SearchSettings search;
  BufferSettings buffer;
  std::vector<InputSettings> inputs;
  std::optional<Address> http;          // where the daemon serves its page and its metrics
  std::vector<std::string> http_hosts;  // further host names by which the page may be asked for
  bool allow_labels = false;            // whether the page may label candidates
  std::optional<NatsSettings> nats;
  std::optional<InjectionSettings> injection;
  bool inject_in_search = false;  // whether `search` injects too, and not only the daemon
};

// The values that are allowed for the settings that also have a flag. The upper limits are judgements: each
// lies far beyond ordinary use, and is there to catch a slip of the keyboard.
inline constexpr std::array kBackendNames{"auto", "gpu", "cpu"};  // in the order of BackendChoice
inline constexpr std::array kExportFormats{"dat", "cand", "hits", "stamps", "tim"};
constexpr Bounds kThreadBounds{1, 1024};
constexpr Bounds kDiskBounds{0, 1 << 30};  // MiB
constexpr Bounds kCardBounds{0, 1023};
constexpr std::size_t kMostWorkers = 32;  // entries in `gpus`
constexpr Bounds kMaskBounds{0, 1e12};    // MHz or channels

// Replaces a leading "~/" with the home folder. Throws UsageError for what only a shell could expand, "~name"
// or "$NAME", so that no folder gets such a name by mistake.
std::filesystem::path expand_home(const std::string& path);

// Reads a YAML file. The kinds of search must be in the registry already. A mistake is thrown as UsageError,
// whose message has the file, the line and, for an unknown key, the nearest valid key. A failure to read that
// may pass is thrown as std::system_error.
Config load(const std::filesystem::path& path);
// Returns the test signals for `search`: those of the file's `injection` section, if `path` is not empty.
// Their ranges default to those of real signals, within the limits of `search`. Throws as load() does.
InjectionSettings load_search_injection(const std::filesystem::path& path, const SearchSettings& search);
// Reads a catalogue's file. Throws as load() does, with the file and the row.
std::shared_ptr<const Catalogue> load_catalogue(const std::filesystem::path& path);

// Throws UsageError if a trigger or the VOEvents have a filter that no candidate of the configured search
// could pass. `merge` does not call this, because its candidates come from searches with other settings.
void require_passable_filters(const Config& config);

}  // namespace beamsift::config
