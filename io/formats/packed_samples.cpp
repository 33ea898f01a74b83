#include "io/formats/packed_samples.hpp"

#include <spdlog/spdlog.h>

#include <mutex>

#include "pipeline/core/spliced.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {

PackedSamples::PackedSamples(const std::string& name, const PackedHeader& parsed, Range probed,
                             const SampleSettings& settings, const ByteReader& bytes)
    : header_(parsed.header), reading_(judge_reading(name, parsed.stated, settings, probed, bytes)) {
  header_.sample_type = reading_.summed == 1 ? reading_.packing.type() : SampleType::float32;
  for (const std::string& caution : parsed.cautions) {
    if (!caution.empty()) spdlog::warn("{}: {}", name, caution);
  }
}

std::vector<Gap> PackedSamples::read(const ByteReader& bytes, Region region, Rows out,
                                     ThreadPool& pool) const {
  // The samples that one thread decodes at a time. Fewer share the work more evenly, and need more reads. The
  // value is a judgement.
  constexpr Index kTaskSamples = Index{1} << 19;
  blank_absent_channels(header_, region, out);
  std::mutex mutex;
  std::vector<Gap> gaps;
  for (const ChannelRun& run : stored_runs(header_, region.channels)) {
    const Index parts = ceil_div(run.grid.size(), kTaskSamples);
    const Index width = ceil_div(run.grid.size(), parts);
    const Index height = kTaskSamples / width;
    pool.for_each(ceil_div(region.spectra.size(), height) * parts, 1, [&](Index task) {
      const Range spectra =
          Range{0, height}.shifted(region.spectra.begin + task / parts * height).within(region.spectra);
      const Range grid = Range{0, width}.shifted(run.grid.begin + task % parts * width).within(run.grid);
      const auto read_rows = [&](Range rows) {
        std::byte* first = out[rows.begin - region.spectra.begin] +
                           (grid.begin - region.channels.begin) * sample_bytes(type());
        return read_intensity(bytes, {rows, grid.shifted(run.stored.begin - run.grid.begin)},
                              {first, out.pitch_bytes});
      };
      // After a failure the spectra are read one by one, so that the gap is no larger than the damage.
      if (read_rows(spectra)) return;
      for (Index spectrum = spectra.begin; spectrum < spectra.end; ++spectrum) {
        if (read_rows({spectrum, spectrum + 1})) continue;
        const std::lock_guard lock(mutex);
        gaps.push_back({{{spectrum, spectrum + 1}, grid}, "the file could not be read here"});
      }
    });
  }
  return gaps;
}

bool PackedSamples::read_intensity(const ByteReader& bytes, Region region, Rows out) const {
  if (!reading_.packing.read(bytes, region, 0, type(), out)) return false;
  if (reading_.summed == 1) return true;
  const Index width = region.channels.size();
  std::vector<float> second(region.spectra.size() * width);
  if (!reading_.packing.read(bytes, region, 1, type(),
                             {reinterpret_cast<std::byte*>(second.data()), width * Index{sizeof(float)}}))
    return false;
  for (Index row = 0; row < region.spectra.size(); ++row) {
    auto* sums = reinterpret_cast<float*>(out[row]);
    std::transform(sums, sums + width, &second[row * width], sums, std::plus<>());
  }
  return true;
}

}  // namespace beamsift::io
