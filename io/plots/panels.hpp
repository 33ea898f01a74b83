#pragma once

// What the pictures of pulses and tones share.

#include "io/logs/logged_observation.hpp"
#include "io/plots/figure.hpp"

namespace beamsift::io {

// Shifts and scales the values so that their noise has mean 0 and deviation 1, whatever signal is among them.
// They become NaN if they do not vary.
void standardise(std::span<float> values);
// Each value becomes the sum of the `width` around it, over the root of their count.
void smooth(std::span<float> values, Index width);

// From a little under the noise to the highest value.
ColourScale scale_for(std::span<const float> values);

// Its title is what was measured, and its notes are the verdict, the source and the id.
Figure candidate_figure(double height, const std::string& measured, const Candidate& candidate);

// S/N against an axis that the values span evenly.
void draw_curve(const Figure& figure, Box box, const Axis& axis, std::span<const float> snrs);
void draw_beams(const Figure& figure, Box box, const LoggedObservation& observation,
                const Candidate& candidate);
Axis beam_axis(const LoggedObservation& observation);

}  // namespace beamsift::io
