// Reads the keys that say what users know of their telescope and of the sky.

#include <fmt/core.h>

#include "config/sections.hpp"
#include "io/sky/annotation.hpp"
#include "io/sky/catalogue.hpp"
#include "io/sky/sites.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::config {
namespace {

// Returns read(), and gives its UsageError the place of the value.
template <class Read>
auto read_at(const Node& value, const Read& read) {
  try {
    return read();
  } catch (const UsageError& error) {
    value.refuse(error.what());
  }
}

Site read_site(const Node& node) {
  if (node.is_scalar()) return read_at(node, [name = node.text()] { return site_named(name); });
  std::optional<double> latitude_deg;
  std::optional<double> longitude_deg;
  double height_m = 0;
  node.keys({{"latitude_deg", &latitude_deg, kLatitudeBounds},
             {"longitude_deg", &longitude_deg, kLongitudeBounds},
             {"height_m", &height_m, kHeightBounds}});
  if (!latitude_deg || !longitude_deg) node.refuse("it needs a name, or latitude_deg and longitude_deg");
  return site_at(*latitude_deg, *longitude_deg, height_m);
}

}  // namespace

std::shared_ptr<const Catalogue> load_catalogue(const std::filesystem::path& path) {
  // Room for every known pulsar and FRB, with hundreds of further columns.
  constexpr Index kMostCatalogueMib = 16;
  const std::string text = read_whole(path, kMostCatalogueMib, "a catalogue");
  try {
    return std::make_shared<Catalogue>(text);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

Node::Keys annotation_keys(Annotations& annotations) {
  const auto read_catalogue = [&](const Node& value) {
    annotations.catalogue = read_at(value, [path = value.path()] { return load_catalogue(path); });
  };
  return {{"site", [&](const Node& value) { annotations.site = read_site(value); }},
          {"sefd_jy", &annotations.sefd_jy, kSefdBounds},
          {"catalogue", read_catalogue}};
}

}  // namespace beamsift::config
