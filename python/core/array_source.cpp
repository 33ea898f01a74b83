#include "python/core/array_source.hpp"

#include <cstring>

#include "io/sources/overruling.hpp"
#include "io/sources/redispersed_source.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::python {
namespace {

// One beam, whose elements are of type `Stored` and are given out as `Sample`.
template <class Stored, class Sample>
class ArraySource final : public Source {
 public:
  ArraySource(const SampleArray& array, Index beam, Header header)
      : header_(std::move(header)),
        first_(static_cast<const std::byte*>(array.data()) + beam * array.stride(0) * kBytes),
        spectrum_bytes_(array.stride(1) * kBytes),
        channel_bytes_(array.stride(2) * kBytes) {}

  const Header& header() const override { return header_; }

  // The array need not be aligned, as one that is mapped from a file after its header is not.
  std::vector<Gap> read(Region region, Rows out, ThreadPool& /*pool*/) override {
    for (Index row = 0; row < region.spectra.size(); ++row) {
      const std::byte* from =
          first_ + (region.spectra.begin + row) * spectrum_bytes_ + region.channels.begin * channel_bytes_;
      auto* to = reinterpret_cast<Sample*>(out[row]);
      if (std::is_same_v<Stored, Sample> && channel_bytes_ == kBytes) {
        std::memcpy(to, from, region.channels.size() * kBytes);
        continue;
      }
      for (Index i = 0; i < region.channels.size(); ++i) {
        Stored value;
        std::memcpy(&value, from + i * channel_bytes_, kBytes);
        to[i] = static_cast<Sample>(value);
      }
    }
    return {};
  }

 private:
  static constexpr Index kBytes = sizeof(Stored);

  Header header_;
  const std::byte* first_;
  Index spectrum_bytes_;
  Index channel_bytes_;
};

// Adds the beams if the array's elements are of type `Stored`.
template <class Stored, SampleType kType = SampleType::float32>
void add_beams_of(const SampleArray& array, Header header, std::vector<std::shared_ptr<Source>>& beams) {
  using Sample = std::conditional_t<kType == SampleType::float32, float, Stored>;
  if (array.dtype() != nanobind::dtype<Stored>()) return;
  header.sample_type = kType;
  header.bits = 8 * sample_bytes(kType);
  for (Index beam = 0; beam < static_cast<Index>(array.shape(0)); ++beam)
    beams.push_back(redispersed(std::make_shared<ArraySource<Stored, Sample>>(array, beam, header)));
}

}  // namespace

std::vector<std::shared_ptr<Source>> sources_in(const SampleArray& array, const HeaderSettings& settings) {
  if (!settings.first_channel_mhz || !settings.channel_step_mhz || !settings.spectrum_s)
    throw UsageError("an array has no header, so it needs fch1_mhz, foff_mhz and tsamp_s");
  if (array.size() == 0) throw InputError("the array is empty");
  if (array.shape(0) > kMaxBeams)
    throw UsageError("the array is past the limit of 4096 beams; its axes are [beam][time][channel]");
  Header header{.format = "array",
                .channels = static_cast<Index>(array.shape(2)),
                .spectra = static_cast<Index>(array.shape(1))};
  overrule(header, settings);
  header.overruled.clear();
  validate(header);
  std::vector<std::shared_ptr<Source>> beams;
  add_beams_of<std::uint8_t, SampleType::uint8>(array, header, beams);
  add_beams_of<std::int8_t, SampleType::int8>(array, header, beams);
  add_beams_of<std::uint16_t, SampleType::uint16>(array, header, beams);
  add_beams_of<std::int16_t, SampleType::int16>(array, header, beams);
  add_beams_of<std::uint32_t>(array, header, beams);
  add_beams_of<std::int32_t>(array, header, beams);
  add_beams_of<std::uint64_t>(array, header, beams);
  add_beams_of<std::int64_t>(array, header, beams);
  add_beams_of<float>(array, header, beams);
  add_beams_of<double>(array, header, beams);
  if (beams.empty()) throw UsageError("the array must hold integers, or floats of 32 or 64 bits");
  return beams;
}

}  // namespace beamsift::python
