#include "io/results/bursts.hpp"

#include "io/file.hpp"
#include "io/formats/sigproc_header.hpp"
#include "io/products/candidate_mask.hpp"
#include "pipeline/burst/measurements.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {

DedispersedCutout dedispersed_cutout(Source& source, const SearchFrame& observation,
                                     const Candidate& candidate, std::optional<double> dm) {
  if (candidate.values.type() != typeid(PulseValues)) throw InputError("it is no pulse");
  const auto& settings = observation.settings.of<PulseSettings>();
  DedispersedCutout cutout(source, candidate, dm.value_or(pulse_of(candidate).dm),
                           settings.dispersion_constant,
                           candidate_mask(observation, candidate, source.header()));
  cutout.header.coherent_dm = settings.coherent_dm.value_or(observation.header.coherent_dm);
  return cutout;
}

Json burst_record(const DedispersedCutout& cutout, const Candidate& candidate) {
  const PulseValues& pulse = pulse_of(candidate);
  const StructureDm structure = dm_of_most_structure(cutout, pulse);
  const Scattering scattering = fit_scattering(cutout, pulse);
  const auto known = [](double value) { return std::isfinite(value) ? Json(value) : Json(); };
  return {{"id", candidate.id},
          {"snr", candidate.snr},
          {"dm", pulse.dm},
          {"dm_structure", known(structure.dm)},
          {"dm_structure_error", known(structure.error)},
          {"structure_scale_s", known(structure.scale_s)},
          {"scattering_s", known(scattering.time_s)},
          {"scattering_error_s", known(scattering.error_s)},
          {"scattering_limit_s", known(scattering.limit_s)},
          {"scattering_mhz", scattering.mhz},
          {"reduced_chi2", known(rounded(scattering.reduced_chi2, 1e3))},
          {"resolution_s", cutout.header.spectrum_s}};
}

void write_dedispersed(const std::filesystem::path& path, DedispersedCutout cutout) {
  Header& header = cutout.header;
  std::vector<double> sums(header.channels);
  std::vector<double> counts(header.channels);
  for (Index i = 0; i < std::ssize(cutout.samples); ++i) {
    if (std::isnan(cutout.samples[i])) continue;
    sums[i % header.channels] += cutout.samples[i];
    ++counts[i % header.channels];
  }
  for (Index i = 0; i < std::ssize(cutout.samples); ++i) {
    if (std::isnan(cutout.samples[i]))
      cutout.samples[i] =
          static_cast<float>(sums[i % header.channels] / std::max(counts[i % header.channels], 1.0));
  }
  std::string bytes = encode_dedispersed_header(header);
  bytes.append(reinterpret_cast<const char*>(cutout.samples.data()), cutout.samples.size() * sizeof(float));
  write_file(path, bytes);
}

}  // namespace beamsift::io
