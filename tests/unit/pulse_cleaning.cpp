#include "cpu/device/backend.hpp"
#include "pipeline/pulse/signal/busy_site.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {
namespace {

// What cleaning makes of some beams. Each beam's raw samples are [spectrum][channel], in the header's order.
struct CleanedBeams {
  template <class Raw>
  CleanedBeams(const PulsePlan& plan, const std::vector<std::vector<Raw>>& beams,
               const std::vector<Region>& first_gaps = {}, Backend& on = backend())
      : channels(plan.header.channels),
        spectra(plan.header.spectra),
        samples(plan.beams * channels * spectra) {
    const auto take = [&](Arena& arena) {
      return std::tuple(
          PulseCleaner::Workspace(plan, arena), arena.take<Raw>(std::ssize(samples)),
          arena.take<std::int16_t>(plan.field.searched() * CleanChunk::shape(plan).beam_samples));
    };
    Arena counter;
    take(counter);
    const std::unique_ptr<DeviceQueue> queue = on.make_queue(counter.bytes());
    queue->write(queue->memory(), std::vector(counter.bytes(), std::byte{0x7b}));
    Arena arena(queue->memory());
    const auto [work, raw, cleaned] = take(arena);
    WholeCleaner cleaner(plan, work, *queue);
    const SpectrumRun rows{reinterpret_cast<const std::byte*>(raw), channels * Index{sizeof(Raw)},
                           plan.beams * spectra};
    for (Index beam = 0; beam < plan.beams; ++beam)
      queue->write(raw + beam * channels * spectra, beams[beam]);

    for (Index first = 0; first < spectra; first += plan.chunk) {
      const Index count = std::min<Index>(plan.chunk, spectra - first);
      std::vector<ChunkInput> inputs;
      for (Index beam = 0; beam < plan.beams; ++beam) {
        inputs.push_back({beam, first, rows.part(Range{0, count}.shifted(beam * spectra + first)),
                          first == 0 ? first_gaps : std::vector<Region>{}});
      }
      CleanChunk chunk{cleaned};
      cleaner.clean(inputs, chunk, findings);
      for (Index beam = 0; beam < plan.beams; ++beam) {
        const auto own = queue->read(chunk.of_beams(plan, {beam, beam + 1}).samples, plan.chunk_samples());
        for (Index channel = 0; channel < channels; ++channel)
          std::copy_n(&own[channel * plan.chunk], count, &at(first, channel, beam));
        impulses += std::ssize(chunk.impulses[beam]);
      }
    }
  }

  // Channels count by rising frequency.
  std::int16_t& at(Index spectrum, Index channel, Index beam = 0) {
    return samples[(beam * channels + channel) * spectra + spectrum];
  }
  Index absent() const { return std::ranges::count(samples, kAbsent); }
  // How many samples differ from another's by more than rounding.
  Index differences(const CleanedBeams& other) const {
    Index count = 0;
    for (std::size_t i = 0; i < samples.size(); ++i)
      count += std::abs(samples[i] - other.samples[i]) > 1 ? 1 : 0;
    return count;
  }

  Index channels;
  Index spectra;
  std::vector<std::int16_t> samples;
  Findings findings;
  Index impulses = 0;
};

// Whole numbers with a deviation of 8 about 100.
struct CountedNoise {
  CountedNoise(const Header& its_header, Random& random)
      : header(its_header), counts(header.spectra * header.channels) {
    for (int& count : counts) count = static_cast<int>(std::lround(100 + 8 * random.normal()));
  }

  // Channels count by rising frequency.
  int& at(Index spectrum, Index channel) {
    return counts[spectrum * header.channels + header.reordered(Range{channel, channel + 1}).begin];
  }
  template <class Visit>
  void for_each(Region region, const Visit& visit) {
    for (Index spectrum = region.spectra.begin; spectrum < region.spectra.end; ++spectrum) {
      for (Index channel = region.channels.begin; channel < region.channels.end; ++channel)
        visit(spectrum, channel);
    }
  }

  // The highest byte is saturated, whether it is signed or not.
  CleanedBeams cleaned(SampleType type, const PulseSettings& settings, const std::vector<Mask>& masks = {},
                       const std::vector<Region>& gaps = {}) {
    header.sample_type = type;
    header.bits = 8 * sample_bytes(type);
    return with_sample_type(type, [&](auto zero) {
      using Raw = decltype(zero);
      std::vector<Raw> raw(counts.size());
      std::ranges::transform(counts, raw.begin(), [](int count) {
        return static_cast<Raw>(std::is_signed_v<Raw> ? count - 128 : count);
      });
      return CleanedBeams(PulsePlan(header, 1, settings, masks), std::vector(1, raw), gaps);
    });
  }

  Header header;
  std::vector<int> counts;
};

// Marks the runs of kPaddingRun equal values along a line of samples. `absent` ones break a run if `broken`.
template <class Place>
void mark_padding(CountedNoise& noise, Index length, const Place& place, int saturated, bool broken,
                  std::vector<bool>& absent) {
  const auto value = [&](Index i) {
    const auto [spectrum, channel] = place(i);
    return broken && absent[spectrum * noise.header.channels + channel] ? -1 : noise.at(spectrum, channel);
  };
  for (Index begin = 0, end = 0; begin < length; begin = end) {
    while (end < length && value(end) == value(begin)) ++end;
    if (end - begin < kPaddingRun || value(begin) == saturated) continue;
    for (Index i = begin; i < end; ++i)
      absent[place(i).first * noise.header.channels + place(i).second] = true;
  }
}

}  // namespace

TEST_CASE("cleaning leaves out exactly the masks, gaps and padding, in every type of sample",
          "[backend][kernel]") {
  constexpr Index kChunk = 512;
  Random random(1);
  for (const Index channels : {20, 67, 200}) {
    Header header = pulse_header(0.9, channels);
    if (channels == 200) header.channel_step_mhz *= -1;
    CountedNoise noise(header, random);
    const auto place = [&](Index size, Index all) {
      return Range{0, size}.shifted(random.integer(-8, all - 8)).within({0, all});
    };
    for (int i = 0; i < 60; ++i) {
      const Index along = random.integer(28, 36);
      const Index across = random.integer(1, 2);
      const int value = i % 10 < 2 ? 255 : static_cast<int>(random.integer(95, 105));
      noise.for_each(
          {place(i % 2 == 0 ? along : across, header.spectra), place(i % 2 == 0 ? across : along, channels)},
          [&](Index spectrum, Index channel) { noise.at(spectrum, channel) = value; });
    }
    const Region gap{{45, 131}, {3, 17}};
    for (const SampleType type :
         {SampleType::uint8, SampleType::int8, SampleType::uint16, SampleType::int16, SampleType::float32}) {
      const int saturated = sample_bytes(type) == 1 ? 255 : -1;
      std::vector<bool> absent(noise.counts.size());
      for (Index spectrum = 0; spectrum < header.spectra; ++spectrum)
        mark_padding(
            noise, channels, [&](Index i) { return std::pair(spectrum, i); }, saturated, false, absent);
      for (const Region& region : {gap, Region{{0, header.spectra}, header.reordered(Range{5, 8})}})
        noise.for_each(region,
                       [&](Index spectrum, Index channel) { absent[spectrum * channels + channel] = true; });
      for (Index channel = 0; channel < channels; ++channel) {
        for (const Range chunk : {Range{0, kChunk}, Range{kChunk, header.spectra}})
          mark_padding(
              noise, chunk.size(), [&](Index i) { return std::pair(chunk.begin + i, channel); }, saturated,
              true, absent);
      }

      CleanedBeams cleaned =
          noise.cleaned(type, {.dm_max = 10, .clean = false}, {{Mask::Unit::channels, 5, 7}}, {gap});
      Index wrongly_absent = 0;
      double error = 0;
      noise.for_each({{0, header.spectra}, {0, channels}}, [&](Index spectrum, Index channel) {
        const std::int16_t sample = cleaned.at(spectrum, channel);
        wrongly_absent += (sample == kAbsent) != absent[spectrum * channels + channel] ? 1 : 0;
        if (sample != kAbsent && noise.at(spectrum, channel) < 255)
          error += std::abs(static_cast<double>(sample) / kHistorySigma -
                            (noise.at(spectrum, channel) - 100) / 8.0);
      });
      CAPTURE(channels, type);
      CHECK(wrongly_absent == 0);
      CHECK(error / static_cast<double>(absent.size()) < 0.1);
      CHECK(cleaned.findings.samples.valid == std::ranges::count(absent, false));
    }
  }
}

TEST_CASE("an impulse is removed wherever it lies among the windows of the search", "[backend][kernel]") {
  const Header header = pulse_header(8.192, 100);
  Random random(2);
  CountedNoise noise(header, random);
  // Impulses of each width lie on, before and after the edges of the windows of every round.
  std::vector<Region> impulses;
  for (Index edge = 512, i = 0; edge < header.spectra; edge += 512, ++i) {
    if (edge % 2048 == 0) continue;
    const Index width = std::array{1, 3, 12, 40}[i / 4];
    impulses.push_back({Range{0, width}.shifted(edge - width * (i % 4) / 2), {0, 100}});
    for (const Index near : {-192, -160, 160, 192})
      impulses.push_back({Range{0, 1 + i % 3}.shifted(edge + near - i / 3), {41, 45}});
  }
  for (const Region& impulse : impulses)
    noise.for_each(impulse, [&](Index spectrum, Index channel) { noise.at(spectrum, channel) += 100; });

  CleanedBeams cleaned = noise.cleaned(SampleType::uint8, {.dm_max = 10, .max_width_s = 0.5});
  Index kept = 0;
  Index lit = 0;
  for (const Region& impulse : impulses) {
    lit += impulse.spectra.size() * impulse.channels.size();
    noise.for_each(impulse, [&](Index spectrum, Index channel) {
      kept += cleaned.at(spectrum, channel) != kAbsent ? 1 : 0;
    });
  }
  CHECK(kept == 0);
  CHECK(cleaned.impulses == std::ssize(impulses));
  CHECK(cleaned.absent() < 2 * lit);
  CHECK(cleaned.findings.samples.flagged == cleaned.absent());
  CHECK(cleaned.differences(noise.cleaned(SampleType::float32, {.dm_max = 10, .max_width_s = 0.5})) == 0);
}

TEST_CASE("spikes that raise no alarm are removed wherever they lie, and what may be a burst is not",
          "[backend][kernel]") {
  for (const Index channels : {1024, 2100}) {
    const Header header = pulse_header(2.048, channels);
    Random random(6);
    CountedNoise noise(header, random);
    const auto light = [&](Region region, int sigmas) {
      noise.for_each(region,
                     [&](Index spectrum, Index channel) { noise.at(spectrum, channel) += 8 * sigmas; });
      return region;
    };
    // They come at every place in a window, both within a group and across the edge of two.
    std::vector<Region> spikes;
    const Index cell = SpikeTest::plan(header).channels;
    for (Index i = 0; i < kShortestWindow; ++i) {
      const Index middle = channels_of_groups(channels, {8, 9}).begin + (i % 2 == 0 ? 0 : 40);
      spikes.push_back(light({Range{0, 1}.shifted(40 + 29 * i), Range{middle, middle}.widened(cell)}, 7));
    }
    // These recur too: single channels, boxes that last, and short pieces of a steep sweep.
    std::vector<Region> others;
    for (Index time = 100; time < 2000; time += 200) {
      others.push_back(light({{time, time + 1}, {500, 501}}, 12));
      others.push_back(light(
          {{time + 20, time + 24}, Range{0, cell}.shifted(channels_of_groups(channels, {20, 21}).begin)}, 5));
      for (Index i = 0; i < 3; ++i)
        others.push_back(
            light({Range{0, 1}.shifted(time + 60 - i),
                   Range{i, i + 1}.scaled(cell).shifted(channels_of_groups(channels, {28, 29}).begin)},
                  6));
    }

    CleanedBeams cleaned = noise.cleaned(SampleType::uint8, {.dm_max = 10});
    const auto share_removed = [&](const std::vector<Region>& regions) {
      double all = 0;
      double removed = 0;
      for (const Region& region : regions) {
        noise.for_each(region, [&](Index spectrum, Index channel) {
          ++all;
          removed += cleaned.at(spectrum, channel) == kAbsent ? 1 : 0;
        });
      }
      return removed / all;
    };
    CAPTURE(channels);
    // By chance, about one in a hundred seems to sweep.
    CHECK(share_removed(spikes) > 0.95);
    CHECK(share_removed(others) == 0);
    CHECK(cleaned.impulses <= std::ssize(spikes));
  }
}

TEST_CASE("each sample that a crowd of spikes loses is counted once, and a sweep through one saves it",
          "[backend][kernel]") {
  for (const Index channels : {100, 1024}) {
    Random random(7);
    CountedNoise noise(pulse_header(2.048, channels), random);
    const auto light = [&](Index time, Index channel, int sigmas) {
      const Region region{{time, time + 1}, Range{0, 4}.shifted(channel)};
      noise.for_each(region, [&](Index spectrum, Index own) { noise.at(spectrum, own) += 8 * sigmas; });
      return region;
    };
    // Spikes of twelve kinds, from 1 to 12 spectra apart.
    const Index first = channels / 4;
    Index spikes = 0;
    for (Index time = 2; time < 900; time += random.integer(1, 12), ++spikes)
      light(time, first + spikes % 12 * 5, 6);
    // These are of the first kind, but fainter light leads up to each and away from it.
    std::vector<Region> swept;
    for (Index time = 1100; time < 2000; time += 100) {
      swept.push_back(light(time, first, 5));
      light(time - 1, first + 4, 4);
      light(time + 1, first - 4, 4);
    }
    CleanedBeams cleaned = noise.cleaned(SampleType::uint8, {.dm_max = 10});
    CAPTURE(channels, spikes, cleaned.impulses);
    CHECK(cleaned.impulses > spikes / 2);
    CHECK(cleaned.findings.samples.flagged == cleaned.absent());
    for (const Region& region : swept)
      CHECK(cleaned.at(region.spectra.begin, region.channels.begin + 1) != kAbsent);
  }
}

TEST_CASE("a channel that goes into saturation and out again is never noisier than the rest",
          "[backend][kernel]") {
  Random random(8);
  CountedNoise noise(pulse_header(8, 256), random);
  const Index spectra = noise.header.spectra;
  // A swell takes these channels up to two deviations past the limit. The last ones stay just under it.
  const Range swelling{40, 60};
  const Range high{100, 104};
  for (Index channel = swelling.begin; channel < swelling.end; ++channel) {
    const double peak = random.real(155, 171);
    const double start = random.real(0.1, 0.4) * static_cast<double>(spectra);
    noise.for_each({{0, spectra}, {channel, channel + 1}}, [&](Index spectrum, Index) {
      const double away = std::abs(static_cast<double>(spectrum) - start - 2000) - 1500;
      int& count = noise.at(spectrum, channel);
      count = std::min(255, count + static_cast<int>(std::clamp(peak - away / 8, 0.0, peak)));
    });
  }
  noise.for_each({{0, spectra}, high}, [&](Index spectrum, Index channel) {
    noise.at(spectrum, channel) = std::min(255, noise.at(spectrum, channel) + 150);
  });
  CleanedBeams cleaned = noise.cleaned(SampleType::uint8, {.dm_max = 100});
  // Differences of neighbouring samples have the noise, and none of the swell.
  const auto deviation = [&](Index channel, Range times) {
    double squares = 0;
    for (Index time = times.begin; time + 1 < times.end; ++time) {
      const int first = cleaned.at(time, channel);
      const int second = cleaned.at(time + 1, channel);
      if (first != kAbsent && second != kAbsent) squares += std::pow(second - first, 2) / 2;
    }
    return std::sqrt(squares / static_cast<double>(times.size())) / kHistorySigma;
  };
  double noisiest = 0;
  for (Index channel = swelling.begin; channel < swelling.end; ++channel) {
    for (Index time = 0; time + 128 <= spectra; time += 128)
      noisiest = std::max(noisiest, deviation(channel, {time, time + 128}));
  }
  CHECK(noisiest < 1.7);
  for (Index channel = high.begin; channel < high.end; ++channel)
    CHECK_THAT(deviation(channel, {0, spectra}), near(1, 0.04));
}

TEST_CASE("bytes and floats lose the same common mode", "[backend][kernel]") {
  for (const double hum : {3.0, 40.0}) {
    Random random(9);
    CountedNoise noise(pulse_header(3, 128), random);
    noise.for_each({{0, noise.header.spectra}, {0, 128}}, [&](Index spectrum, Index channel) {
      const double swing = hum * (1 + static_cast<double>(channel) / 128) / 2;
      // A few channels also have a pulse in every slice.
      const int pulse = channel % 16 == 3 && (spectrum + 2 * channel) % 31 == 0 ? 70 : 0;
      noise.at(spectrum, channel) +=
          pulse + static_cast<int>(std::lround(swing * std::sin(0.3 * static_cast<double>(spectrum))));
    });
    const CleanedBeams bytes = noise.cleaned(SampleType::uint8, {.dm_max = 100});
    CAPTURE(hum);
    CHECK(bytes.findings.samples.zero_dm > 0);
    CHECK(bytes.differences(noise.cleaned(SampleType::float32, {.dm_max = 100})) == 0);
  }
}

TEST_CASE("the GPU and the CPU clean a busy site alike", "[.agreement]") {
  const std::unique_ptr<Backend> processor = cpu::make_backend(pool());
  for (const Index channels : {1024, 333}) {
    Header header = pulse_header(channels == 1024 ? 2.5 : 6, channels);
    header.sample_type = SampleType::uint8;
    header.bits = 8;
    const auto site = std::make_shared<const BusySite>(header, 1);
    std::vector<std::vector<std::uint8_t>> beams;
    for (const float gain : {1.0F, 0.0F, 2.0F}) {
      auto& raw = beams.emplace_back(header.spectra * channels);
      PulseSource({header, beams.size(), {{1, 30, 60, 0.002}}, site, gain})
          .read({{0, header.spectra}, {0, channels}}, {reinterpret_cast<std::byte*>(raw.data()), channels},
                pool());
    }
    const PulsePlan plan(header, 3, {.dm_max = 50, .max_width_s = 0.3}, {});
    const CleanedBeams own(plan, beams);
    const CleanedBeams reference(plan, beams, {}, *processor);
    CAPTURE(channels, plan.chunk, own.impulses, reference.impulses);
    CHECK(reference.impulses > 300);
    CHECK(reference.findings.samples.zero_dm > 0);
    // Rounding may tip the decision about a rare box.
    CHECK(std::abs(own.impulses - reference.impulses) <= reference.impulses / 200);
    CHECK(own.differences(reference) < reference.absent() / 200);
  }
}

}  // namespace beamsift::test
