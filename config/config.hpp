#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/input_settings.hpp"
#include "io/merge/nats_settings.hpp"
#include "io/products/product_settings.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift::config {

enum class BackendChoice { automatic, gpu, cpu };

struct Config {
  BackendChoice backend = BackendChoice::automatic;
  std::vector<int> gpus{0};  // empty: all
  Index threads = 0;         // 0: one per core
  std::filesystem::path output = "beamsift-out";
  bool join = true;  // whether files that continue each other are one observation
  ProductSettings products;
  SearchSettings search;
  BufferSettings buffer;
  std::vector<InputSettings> inputs;
  std::optional<Address> http;
  std::vector<std::string> http_hosts;  // further names by which the page may be asked for
  std::optional<NatsSettings> nats;
  std::optional<InjectionSettings> injection;
};

// The values that these settings take, in a file or as a flag.
constexpr Bounds kThreadBounds{1, 1024};
constexpr Bounds kDiskBounds{0, 1 << 30};
constexpr Bounds kCardBounds{0, 1023};
constexpr std::size_t kMostWorkers = 32;
constexpr Bounds kMaskBounds{0, 1e12};

// Reads a leading "~/" as the home folder. Throws UsageError for what only a shell could expand, "~name" or
// "$NAME", so that no folder gets such a name by mistake.
std::filesystem::path expand_home(const std::string& path);

// Throws UsageError with the file, the line and, for an unknown key, the nearest valid one.
Config load(const std::filesystem::path& path);

}  // namespace beamsift::config
