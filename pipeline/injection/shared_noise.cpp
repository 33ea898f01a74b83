#include "pipeline/injection/shared_noise.hpp"

#include <numbers>

#include "pipeline/injection/dice.hpp"

namespace beamsift {
namespace {

// The places at which a spectrum may start. Two given spectra start alike with a chance of one in this many.
constexpr Index kSharedNoiseStarts = 1 << 20;

class BeamWithSharedNoise final : public Source {
 public:
  BeamWithSharedNoise(std::unique_ptr<Source> beam, std::shared_ptr<const SharedNoise> noise, float counts)
      : beam_(std::move(beam)), noise_(std::move(noise)), counts_(counts) {}

  const Header& header() const override { return beam_->header(); }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    std::vector<Gap> gaps = beam_->read(region, out, pool);
    for (Index row = 0; row < region.spectra.size(); ++row) {
      auto* samples = reinterpret_cast<std::uint8_t*>(out[row]);
      std::transform(samples, samples + region.channels.size(),
                     noise_->spectrum(region.spectra.begin + row) + region.channels.begin, samples,
                     [counts = counts_](std::uint8_t sample, float noise) {
                       // Adding a half makes the conversion round to the nearest count.
                       const float sum = static_cast<float>(sample) + counts * noise + 0.5F;
                       return static_cast<std::uint8_t>(std::clamp(static_cast<int>(sum), 0, 255));
                     });
    }
    return gaps;
  }

 private:
  std::unique_ptr<Source> beam_;
  std::shared_ptr<const SharedNoise> noise_;
  float counts_;
};

}  // namespace

SharedNoise::SharedNoise(Index channels, std::uint64_t seed)
    : seed_(scramble(~seed)), values_(kSharedNoiseStarts + channels) {
  // This is the Box-Muller transform.
  Dice dice(seed_);
  for (float& value : values_) {
    const double radius = std::sqrt(-2 * std::log(1 - dice.share()));
    value = static_cast<float>(radius * std::cos(2 * std::numbers::pi * dice.share()));
  }
}

const float* SharedNoise::spectrum(Index number) const {
  return &values_[Dice(seed_).at(number).bits() % kSharedNoiseStarts];
}

std::unique_ptr<Source> with_shared_noise(std::unique_ptr<Source> beam,
                                          std::shared_ptr<const SharedNoise> noise, float counts) {
  return std::make_unique<BeamWithSharedNoise>(std::move(beam), std::move(noise), counts);
}

}  // namespace beamsift
