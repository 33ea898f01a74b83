#pragma once

// The statistics and the panels that the pictures of pulses and of tones share. NaN is a missing value.

#include "io/logs/logged_observation.hpp"
#include "io/plots/figure.hpp"
#include "pipeline/cutout/excerpt.hpp"

namespace beamsift::io {

// Reads that cut, with NaN in the channels of the candidate's mask. Throws InputError if nothing can be read.
Excerpt masked_excerpt(Source& source, const Cut& cut, const SearchFrame& observation,
                       const Candidate& candidate);

// Shifts and scales the values so that their noise has mean 0 and standard deviation 1, whatever signal is
// among them. They all become NaN if they do not vary.
void standardise(std::span<float> values);
// Replaces each value by the sum of the `width` values around it, divided by the square root of their count.
// White noise keeps its variance.
void smooth(std::span<float> values, Index width);

// Returns a scale for standardised values, from a little under the noise to the highest value.
ColourScale scale_for(std::span<const float> values);

// Returns a figure whose title is the S/N and `measured`, and whose notes give the source, the id and the
// verdict.
Figure candidate_figure(double height, const std::string& measured, const Candidate& candidate);

// Draws S/N against an axis. The values are those of equal cells that fill the axis.
void draw_curve(const Figure& figure, Box box, const Axis& axis, std::span<const float> snrs);
// Draws a bar for the candidate's S/N in each beam that saw it.
void draw_beams(const Figure& figure, Box box, const LoggedObservation& observation,
                const Candidate& candidate);
Axis beam_axis(const LoggedObservation& observation);

// Draws an observation's bandpass, and the share of each channel and of each moment that was left out of its
// search. The panels take kBandPanelsHeight from `top` down.
void draw_band_panels(const Figure& figure, double top, const std::filesystem::path& directory,
                      const Json& record);
constexpr double kBandPanelsHeight = 400;

}  // namespace beamsift::io
