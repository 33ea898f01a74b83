#include "io/formats/intensity.hpp"

#include <spdlog/spdlog.h>

namespace beamsift::io {

Index products_to_sum(const std::filesystem::path& path, Index polarisations, const SampleSettings& settings,
                      std::span<const float> second_product) {
  using Intensity = SampleSettings::Intensity;
  if (polarisations == 1 || settings.intensity == Intensity::first) return 1;
  if (polarisations == 2 || settings.intensity == Intensity::sum) return 2;
  const bool stokes = std::ranges::any_of(second_product, [](float value) { return value < 0; });
  spdlog::info("{}: its four products are taken to be {}; samples.intensity overrides that", path.string(),
               stokes ? "IQUV, so the first is searched" : "AABBCRCI, so the first two are added");
  return stokes ? 1 : 2;
}

}  // namespace beamsift::io
