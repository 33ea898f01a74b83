// The readers on files that telescopes wrote, where one recording exists in two forms.

#include <cstdlib>
#include <numeric>

#include "io/formats/open.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {
namespace {

struct Recording {
  Recording(const char* folder, const char* name) {
    const std::unique_ptr<Source> source = io::open_source(std::filesystem::path(folder) / name, {});
    header = source->header();
    with_sample_type(header.sample_type, [&](auto zero) {
      std::vector<decltype(zero)> raw(header.spectra * header.channels);
      const Rows rows{reinterpret_cast<std::byte*>(raw.data()), header.channels * Index{sizeof(zero)}};
      REQUIRE(source->read({{0, header.spectra}, {0, header.channels}}, rows, pool()).empty());
      samples.assign(raw.begin(), raw.end());
    });
  }

  void remove_channel_means() {
    std::vector<double> sums(header.channels);
    for (std::size_t i = 0; i < samples.size(); ++i) sums[i % sums.size()] += samples[i];
    for (std::size_t i = 0; i < samples.size(); ++i)
      samples[i] -= sums[i % sums.size()] / static_cast<double>(header.spectra);
  }

  Header header;
  std::vector<double> samples;
};

double dot(const Recording& a, const Recording& b) {
  return std::inner_product(a.samples.begin(), a.samples.end(), b.samples.begin(), 0.0);
}

}  // namespace

TEST_CASE("recordings read the same in each of their forms", "[.recordings]") {
  const char* folder = std::getenv("BEAMSIFT_SAMPLE_DATA");
  if (folder == nullptr) {
    WARN("skipped: BEAMSIFT_SAMPLE_DATA is not set");
    return;
  }
  CHECK((Recording(folder, "three_tones.h5").samples == Recording(folder, "three_tones.fil").samples));

  const Recording fil(folder, "frb_dm475_beam28.fil");
  Recording fits(folder, "frb_dm475_beam28.fits");
  REQUIRE(fits.header.spectra == fil.header.spectra + 403);
  fits.samples.resize(fil.samples.size());
  CHECK((fits.samples == fil.samples));
  CHECK((fits.header.first_channel_mhz == 1465 && fits.header.channel_step_mhz == -1));
  CHECK_THAT(fits.header.start_mjd, near(fil.header.start_mjd, 1e-10));
  CHECK_THAT(fits.header.ra_deg.value_or(0), near(fil.header.ra_deg.value_or(1), 1e-6));
  CHECK_THAT(fits.header.dec_deg.value_or(0), near(fil.header.dec_deg.value_or(1), 1e-6));

  // Astropy gives this sum for the first product.
  const Recording stokes(folder, "b0950_iquv.fits");
  CHECK(std::accumulate(stokes.samples.begin(), stokes.samples.end(), 0.0) == 1870728);

  Recording deep(folder, "parkes_8bit.fil");
  Recording shallow(folder, "parkes_2bit.fil");
  deep.remove_channel_means();
  shallow.remove_channel_means();
  CHECK_THAT(dot(deep, shallow) / std::sqrt(dot(deep, deep) * dot(shallow, shallow)), near(0.93, 0.01));
}

}  // namespace beamsift::test
