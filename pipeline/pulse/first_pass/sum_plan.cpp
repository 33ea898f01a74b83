#include "pipeline/pulse/first_pass/sum_plan.hpp"

#include <fmt/core.h>

#include <array>
#include <limits>
#include <span>
#include <utility>

#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

constexpr Index kMostPartials = Index{1} << 23;
// A searched sub-band's DM steps are this many times the whole band's, as a delay across its own channels.
// They lose twice as much S/N, which the gaps between the sub-bands' widths do too, and pay for the narrow
// bands.
constexpr double kSubBandStep = 1.5;
// Narrower bands are searched wherever a band is wider than this share of its frequency. The narrowest bursts
// that repeaters commonly send cover 3% to 5% of theirs, and keep 0.6 to 0.75 of their S/N in such a band.
constexpr double kWidestFinestBand = 0.09;

// How many times the whole band's DM step a stored stage has, if `later` stored stages follow it. Wider steps
// save memory and work, and blur a narrow pulse. The plan lowers the seeds' threshold to match, and as many
// pulses of S/N 8.5 are then found as with equal steps (docs/performance.md).
//
// The eighths' factor lets a beam of `pulse-chime` fit 2 GB. An earlier stage's rings are about a quarter as
// long as the next one's. Memory falls with the step and the loss rises with its square, so the best steps
// are in the ratio of the cube root of that.
double step_factor(Index later) {
  constexpr double kOfEighths = 3.5;
  constexpr double kCubeRootOfQuarter = 0.63;
  return std::max(1.0, kOfEighths * std::pow(kCubeRootOfQuarter, later));
}

// Only the first level has pulses far narrower than its boxcar, which wide steps would blur much more. So
// there the steps grow from the usual one, until a channel smears a pulse over this many samples.
constexpr double kSharpSmear = 2;

// Counts DM steps from the coherent DM's delay. The first step is 1 long, and they grow in proportion to the
// distance, until they are `factor` long at `ramp` from it.
struct Steps {
  double centre = 0;
  double factor = 1;
  double ramp = 0;

  double up_to(double delay) const {
    const double distance = std::abs(delay - centre);
    const double near = std::min(distance, ramp);
    return std::copysign((ramp > 0 ? std::log1p(growth() * near) / growth() : 0) + (distance - near) / factor,
                         delay - centre);
  }
  double delay_after(double steps) const {
    const double near = std::min(std::abs(steps), up_to(centre + ramp));
    return centre + std::copysign((ramp > 0 ? std::expm1(growth() * near) / growth() : 0) +
                                      (std::abs(steps) - near) * factor,
                                  steps);
  }
  double growth() const { return (factor - 1) / ramp; }
};

// A band of one stage, and its partial sums on one level. They have `count` dispersion delays, in even
// `steps` from `low` to `high`, in the level's samples.
struct Node {
  Range channels;
  Range children;
  Index stages_back = 1;  // how many stages before its own the children are
  double low = std::numeric_limits<double>::infinity();
  double high = -1;
  Index first_partial = 0;
  Index count = 0;
  Steps steps;

  double span() const { return steps.up_to(high) - steps.up_to(low); }
  double band_delay(Index partial) const {
    return count == 1
               ? (low + high) / 2
               : std::clamp(steps.delay_after(steps.up_to(low) + span() * static_cast<double>(partial) /
                                                                     static_cast<double>(count - 1)),
                            low, high);
  }
  Index nearest_partial(double wanted) const {
    return first_partial + (count == 1 ? 0
                                       : std::llround((steps.up_to(wanted) - steps.up_to(low)) / span() *
                                                      static_cast<double>(count - 1)));
  }
};
// Stage 0 is the channels, and the last is the searched bands.
using Stages = std::vector<std::vector<Node>>;

// The fewest terms for each sum that can join `size` channels in `depth` stages.
Index ways_for(Index size, int depth) {
  Index ways = 1;
  while (std::pow(ways, depth) < static_cast<double>(size)) ++ways;
  return ways;
}

// Adds searched bands that are runs of the groups from which the eighths are made. Each tier is half as wide
// as the one before, and its bands overlap by half.
void add_narrow_bands(Stages& stages, const Header& header) {
  const std::vector<Node>& groups = stages[stages.size() - 3];
  const Index count = std::ssize(groups);
  Index above = count / kQuarters;
  for (Index size = std::min<Index>(kEighths, above / 2); size >= 2; above = std::exchange(size, size / 2)) {
    const double above_mhz = header.channel_hz() * 1e-6 * static_cast<double>(header.channels * above) /
                             static_cast<double>(count);
    const Index steps = ceil_div(2 * (count - size), size);
    for (Index step = 0; step <= steps; ++step) {
      const Range children = Range{0, size}.shifted((count - size) * step / steps);
      const Range channels = groups[children.begin].channels.hull(groups[children.end - 1].channels);
      if (above_mhz > kWidestFinestBand * rising_mhz(header, static_cast<double>(channels.begin)))
        stages.back().push_back({channels, children, 2});
    }
  }
}

Stages split_band(const Header& header) {
  const Index channels = header.channels;
  int depth = 1;
  while (ways_for(ceil_div(channels, kEighths), depth) > kMaxTerms) ++depth;
  Stages stages(depth + 2);
  const auto edge = [&](Index eighth) { return channels * eighth / kEighths; };
  for (Index eighths = kEighths; eighths >= 2; eighths /= 2) {
    for (Index first = 0; first + eighths <= kEighths; first += eighths / 2)
      stages.back().push_back({{edge(first), edge(first + eighths)}, {first, first + eighths}});
  }
  for (Index eighth = 0; eighth < kEighths; ++eighth)
    stages[depth].push_back({{edge(eighth), edge(eighth + 1)}});
  for (int stage = depth; stage > 0; --stage) {
    std::vector<Node>& children = stages[stage - 1];
    for (Node& node : stages[stage]) {
      const Index size = node.channels.size();
      const Index ways = ways_for(size, stage);
      node.children = Range{0, ways}.shifted(std::ssize(children));
      for (Index i = 0; i < ways; ++i)
        children.push_back({Range{size * i / ways, size * (i + 1) / ways}.shifted(node.channels.begin)});
    }
  }
  add_narrow_bands(stages, header);
  return stages;
}

// Gives each searched band its DMs on this level, and each stored band the DMs that the next stage needs of
// it. Returns the number of partial sums.
Index space_trials(Stages& stages, const Dispersion& dispersion, const SumGrid& grid, int level) {
  const double unit = 1 << level;
  for (Node& band : stages.back()) {
    const double smeared =
        kSmearSamples * static_cast<double>(band.channels.size()) / dispersion.share_across(band.channels);
    const double reach = level + 1 == grid.level_count ? INFINITY : smeared;
    band.low = std::max(grid.min_delay / unit, dispersion.coherent_delay() / unit - reach);
    band.high = std::min(grid.max_delay / unit, dispersion.coherent_delay() / unit + reach);
  }
  Index total = 0;
  for (Index stage = std::ssize(stages) - 1; stage >= 0; --stage) {
    Index partials = 0;
    for (Node& node : stages[stage]) {
      node.first_partial = partials;
      const bool sub_band = stage + 1 == std::ssize(stages) && &node != &stages.back().front();
      const Index later = std::ssize(stages) - 2 - stage;
      node.steps = {dispersion.coherent_delay() / unit, later >= 0 ? step_factor(later)
                                                        : sub_band ? kSubBandStep
                                                                   : 1};
      if (level == 0 && later >= 0 && node.steps.factor > 1)
        node.steps.ramp = kSharpSmear / dispersion.share_per_channel(node.channels);
      const double steps =
          node.high < node.low ? 0 : node.span() * dispersion.share_across(node.channels) / grid.step;
      node.count = node.high < node.low ? 0 : (steps < 0.5 ? 1 : static_cast<Index>(std::ceil(steps)) + 1);
      if (stage == 0) node.count = 1;
      partials += node.count;
      for (Index child = node.children.begin; node.count > 0 && child < node.children.end; ++child) {
        Node& source = stages[stage - node.stages_back][child];
        source.low = std::min(source.low, node.low);
        source.high = std::max(source.high, node.high);
      }
    }
    total += partials;
  }
  return total;
}

// A partial sum while its level is being planned. It enters the tables last, when its readers have set how
// long its ring must be.
struct Draft {
  std::vector<std::pair<const Draft*, int>> terms;  // each with its delay in samples
  double lag = 0;
  int longest_read = 0;
  int lifetime = 0;
  SumPlan::Read entry{};  // with no delay
};

// Chooses the terms that line up the children's mean arrival times. The terms' delays are whole samples, but
// only their differences matter. So this tries several common offsets, and keeps the one that rounds best.
Draft draft_sum(const Node& node, double band_delay, std::span<const Node> children,
                std::vector<Draft>& sources, const Dispersion& dispersion) {
  Draft draft;
  std::vector<double> wanted;
  for (const Node& child : children) {
    wanted.push_back(-band_delay * dispersion.mean_share(child.channels) -
                     sources[child.nearest_partial(band_delay)].lag);
  }
  const auto roughness = [&](double offset) {
    double sum = 0;
    double squares = 0;
    for (const double delay : wanted) {
      const double error = std::floor(delay + offset) - delay;
      sum += error;
      squares += error * error;
    }
    return squares - sum * sum / static_cast<double>(wanted.size());
  };
  constexpr std::array kOffsets{0.5, 0.0, 0.25, 0.75};
  const double offset = std::ranges::min(kOffsets, {}, roughness);
  const double least = std::floor(std::ranges::min(wanted) + offset);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    Draft& source = sources[children[i].nearest_partial(band_delay)];
    const auto delay = static_cast<int>(std::floor(wanted[i] + offset) - least);
    draft.terms.emplace_back(&source, delay);
    source.longest_read = std::max(source.longest_read, delay);
    draft.lifetime = std::max(draft.lifetime, delay + source.lifetime);
    draft.lag += (delay + source.lag) * static_cast<double>(children[i].channels.size()) /
                 static_cast<double>(node.channels.size());
  }
  return draft;
}

std::vector<std::vector<Draft>> draft_level(const Stages& stages, const Dispersion& dispersion) {
  std::vector<std::vector<Draft>> drafts(stages.size());
  drafts[0].resize(stages[0].size());
  for (std::size_t stage = 1; stage < stages.size(); ++stage) {
    for (const Node& node : stages[stage]) {
      const std::size_t before = stage - node.stages_back;
      const auto children = std::span(stages[before]).subspan(node.children.begin, node.children.size());
      for (Index partial = 0; partial < node.count; ++partial)
        drafts[stage].push_back(
            draft_sum(node, node.band_delay(partial), children, drafts[before], dispersion));
    }
  }
  return drafts;
}

// Whether scouts find the peaks of a trial at which a channel smears a pulse over so many spectra.
bool is_scouted(const SumGrid& grid, int level, double smear) {
  // One DM away, a sub-band's channels are out by a quarter of its step on average. A boxcar of three samples
  // loses a third of that. On the first level it has two, and only smearing makes a peak as blunt.
  const bool blunt =
      1 - kSubBandStep * grid.step / 4 / boxcar_of(1) >= kScoutedShare && (level > 0 || smear >= 1);
  // The peak may come a sample or two earlier or later there, so a short section would often lose it.
  return blunt && section_length(grid.chunk, level) >= kMaxSection / 2;
}

// `variances` has what one channel of white noise adds to each stored stage, for each sample of the boxcar.
void add_level(SumPlan& plan, const Stages& stages, const Dispersion& dispersion,
               std::span<const float> variances, const SumGrid& grid, int level) {
  const int chunk = grid.chunk;
  std::vector<std::vector<Draft>> drafts = draft_level(stages, dispersion);
  for (std::size_t stage = 0; stage < drafts.size(); ++stage) {
    const bool last = stage + 1 == drafts.size();
    for (Draft& draft : drafts[stage]) {
      if (!last) {
        draft.entry = {static_cast<int>(stage), static_cast<int>(plan.longest_delays[stage].size()), 0};
        plan.longest_delays[stage].push_back(draft.longest_read);
        if (stage > 0) plan.ring_samples += ring_length(chunk, level, draft.longest_read);
      }
      if (stage == 0) continue;
      plan.stages[stage - 1].partials.push_back({.first_term = static_cast<int>(plan.terms.size()),
                                                 .terms = static_cast<std::uint8_t>(draft.terms.size()),
                                                 .level = static_cast<std::uint8_t>(level),
                                                 .lifetime = draft.lifetime});
      for (const auto& [source, delay] : draft.terms)
        plan.terms.push_back({source->entry.stage, source->entry.index, delay});
    }
  }

  const int longest = std::ranges::max_element(drafts.front(), {}, &Draft::longest_read)->longest_read;
  // A GPU writes whole sectors of this many bytes fastest.
  constexpr int kSector = 2 * SumRing::kUnit;
  plan.boxcar_lengths.push_back(static_cast<int>(round_up((chunk >> level) + longest, kSector)));
  plan.ring_samples += std::ssize(drafts.front()) * plan.boxcar_lengths.back();

  Index lifetime = 0;
  for (const Node& band : stages.back()) {
    const Index times = ceil_div(chunk >> level, kCellSize);
    const Index channels = std::ssize(stages.front());
    const auto eighth_of = [&](Index channel) { return ((channel + 1) * kEighths - 1) / channels; };
    const Range eighths{eighth_of(band.channels.begin), eighth_of(band.channels.end - 1) + 1};
    const Index touched = channels * eighths.end / kEighths - channels * eighths.begin / kEighths;
    const float variance = variances[stages.size() - 1 - band.stages_back] *
                           static_cast<float>(boxcar_of(level) * band.channels.size()) /
                           static_cast<float>(touched);
    plan.bands.push_back({Range{0, band.count}.shifted(std::ssize(plan.trials)), eighths, variance});
    for (Index i = 0; i < band.count; ++i) {
      const Draft& draft = drafts.back()[band.first_partial + i];
      plan.stages.back().partials[plan.trials.size()].cell =
          static_cast<int>(plan.cells + i / kCellSize * times);
      const double delay = band.band_delay(i) * (1 << level);
      plan.trials.push_back(
          {band.channels, delay, draft.lag, is_scouted(grid, level, dispersion.smear(delay, band.channels))});
      lifetime = std::max<Index>(lifetime, draft.lifetime);
    }
    plan.cells += ceil_div(band.count, kCellSize) * times;
  }
  plan.lifetimes.push_back(lifetime << level);
}

}  // namespace

void refuse_sums(Index samples) {
  throw MemoryError(
      fmt::format("its dedispersion would need more than {} MiB for each beam, and is past the limit "
                  "on its size; lower the DM limit or max_width_s, or search fewer channels",
                  samples / kMebibyte));
}

SumPlan::SumPlan(const Dispersion& dispersion, const Header& header, const SumGrid& grid) {
  const Stages tree = split_band(header);
  std::vector<Stages> levels(grid.level_count, tree);
  Index partials = 0;
  Index least_samples = 0;
  for (int level = 0; level < grid.level_count; ++level) {
    const Index more = space_trials(levels[level], dispersion, grid, level);
    partials += more;
    least_samples += more * (grid.chunk >> level);
  }
  if (partials > kMostPartials) refuse_sums(least_samples / 2);

  // Each stage scales its sums back, which keeps the noise between 5.7 and 11.3 counts.
  stages.resize(tree.size() - 1);
  longest_delays.resize(stages.size());
  std::vector variances{std::pow(static_cast<float>(kHistorySigma >> kInputShift), 2.0F)};
  for (std::size_t stage = 0; stage + 1 < stages.size(); ++stage) {
    const auto summed = static_cast<float>(header.channels) / static_cast<float>(tree[stage + 1].size());
    float variance = variances.back();
    for (; 3 * variance * summed > 128; variance /= 4) ++stages[stage].shift;
    variances.push_back(variance);
    stages[stage].limit = stage + 2 == stages.size() ? kEighthLimit : kSumLimit;
  }

  for (int level = 0; level < grid.level_count; ++level)
    add_level(*this, levels[level], dispersion, variances, grid, level);

  // A DM that is up to half a step off spreads a band's arrival times with a variance of step^2 / 144. S/N
  // goes as the fourth root of the variance that blurs a pulse. With equal steps that is 0.75 from a boxcar
  // of three samples, and about 0.45 from rounded delays and the DM steps.
  constexpr double kUsualBlur = 1.2;
  double blur = kUsualBlur;
  for (Index later = 0; later + 1 < std::ssize(stages); ++later)
    blur += (std::pow(step_factor(later), 2) - 1) * grid.step * grid.step / 144;
  kept_share = std::pow(kUsualBlur / blur, 0.25);
}

}  // namespace beamsift
