#include "pipeline/data/joined_source.hpp"

#include <fmt/core.h>

#include "pipeline/data/errors.hpp"

namespace beamsift {
namespace {

// A longer break is another observation, and searching its emptiness would take hours.
constexpr double kMaxBreakS = 3600;
// A double holds a Modified Julian Date to 0.6 microseconds.
constexpr double kDateRoundingS = 2e-6;

void append_shifted(std::vector<Gap>& gaps, std::vector<Gap> more, Index spectra) {
  for (Gap& gap : more) {
    gap.region.spectra = gap.region.spectra.shifted(spectra);
    gaps.push_back(std::move(gap));
  }
}

}  // namespace

JoinedSource::JoinedSource(std::shared_ptr<Source> first) : header_(first->header()) {
  parts_.push_back({std::move(first), {0, header_.spectra}});
}

void JoinedSource::append(std::shared_ptr<Source> next) {
  require_same_samples(header_, next->header());
  const double start_s = (next->header().start_mjd - header_.start_mjd) * kDaySeconds;
  const double break_s = start_s - header_.duration_s();
  const double tolerance_s = 0.1 * header_.spectrum_s + kDateRoundingS;
  if (break_s < -tolerance_s || break_s > kMaxBreakS) {
    throw InputError(fmt::format("it starts {:.6g} s {} the end of the file before it{}", std::abs(break_s),
                                 break_s < 0 ? "before" : "after",
                                 break_s < 0 ? "" : fmt::format(", past the limit of {} s", kMaxBreakS)));
  }
  const Index begin = std::max<Index>(std::llround(start_s / header_.spectrum_s), header_.spectra);
  if (const double off_s = start_s - static_cast<double>(begin) * header_.spectrum_s;
      std::abs(off_s) > tolerance_s) {
    throw InputError(fmt::format("it starts {:.3g} of a spectrum out of step with the first file",
                                 off_s / header_.spectrum_s));
  }
  header_.spectra = begin + next->header().spectra;
  parts_.push_back({std::move(next), {begin, header_.spectra}});
}

std::vector<Gap> JoinedSource::read(Region region, Rows out, ThreadPool& pool) {
  std::vector<Gap> gaps;
  Index covered = region.spectra.begin;
  for (const auto& [source, spectra] : parts_) {
    const Range before = region.spectra.within({covered, spectra.begin});
    if (!before.empty()) gaps.push_back({{before, region.channels}, "no file holds these spectra"});
    covered = spectra.end;
    const Range wanted = region.spectra.within(spectra);
    if (wanted.empty()) continue;
    const Rows rows{out[wanted.begin - region.spectra.begin], out.pitch_bytes};
    append_shifted(gaps, source->read({wanted.shifted(-spectra.begin), region.channels}, rows, pool),
                   spectra.begin);
  }
  return gaps;
}

std::vector<Gap> JoinedSource::lost_tail() const {
  std::vector<Gap> gaps;
  append_shifted(gaps, parts_.back().source->lost_tail(), parts_.back().spectra.begin);
  return gaps;
}

}  // namespace beamsift
