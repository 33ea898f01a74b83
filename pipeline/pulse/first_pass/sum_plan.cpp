#include "pipeline/pulse/first_pass/sum_plan.hpp"

#include <fmt/core.h>

#include <array>
#include <limits>
#include <span>

#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

constexpr Index kMaxRows = Index{1} << 23;

// A band, and its rows on one rung: `count` sweeps, evenly spaced, in the rung's samples.
struct Node {
  Range channels;
  Range children;  // in the stage before
  double low = std::numeric_limits<double>::infinity();
  double high = -1;
  Index first_row = 0;
  Index count = 0;

  double sweep(Index row) const {
    return count == 1 ? (low + high) / 2
                      : low + (high - low) * static_cast<double>(row) / static_cast<double>(count - 1);
  }
  Index nearest_row(double wanted) const {
    return first_row +
           (count == 1 ? 0 : std::llround((wanted - low) / (high - low) * static_cast<double>(count - 1)));
  }
};
// Stage 0 is the channels, and the last is the searched bands.
using Stages = std::vector<std::vector<Node>>;

// The fewest ways that cut `size` channels down to one in `depth` stages.
Index ways_for(Index size, int depth) {
  Index ways = 1;
  while (std::pow(ways, depth) < static_cast<double>(size)) ++ways;
  return ways;
}

Stages split_band(Index channels) {
  int depth = 1;
  while (ways_for(ceil_div(channels, kParts), depth) > kMaxTerms) ++depth;
  Stages stages(depth + 2);
  const auto edge = [&](Index part) { return channels * part / kParts; };
  for (Index parts = kParts; parts >= 2; parts /= 2) {
    for (Index first = 0; first + parts <= kParts; first += parts / 2)
      stages.back().push_back({{edge(first), edge(first + parts)}, {first, first + parts}});
  }
  for (Index part = 0; part < kParts; ++part) stages[depth].push_back({{edge(part), edge(part + 1)}});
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
  return stages;
}

// Gives each band the DMs that it is searched at on this rung, and each stored row those its readers need.
Index space_rows(Stages& stages, const Dispersion& dispersion, const RowGrid& grid, int rung) {
  const double unit = 1 << rung;
  for (Node& band : stages.back()) {
    const double smeared =
        kSmearSamples * static_cast<double>(band.channels.size()) / dispersion.share_across(band.channels);
    band.low = grid.min_sweep / unit;
    band.high = rung + 1 == grid.rungs ? grid.max_sweep / unit : std::min(grid.max_sweep / unit, smeared);
  }
  Index total = 0;
  for (Index stage = std::ssize(stages) - 1; stage >= 0; --stage) {
    Index rows = 0;
    for (Node& node : stages[stage]) {
      node.first_row = rows;
      const double steps = (node.high - node.low) * dispersion.share_across(node.channels) / grid.step;
      node.count = node.high < node.low ? 0 : (steps < 0.5 ? 1 : static_cast<Index>(std::ceil(steps)) + 1);
      if (stage == 0) node.count = 1;
      rows += node.count;
      for (Index child = node.children.begin; node.count > 0 && child < node.children.end; ++child) {
        Node& source = stages[stage - 1][child];
        source.low = std::min(source.low, node.low);
        source.high = std::max(source.high, node.high);
      }
    }
    total += rows;
  }
  return total;
}

// A row while its rung is being built. Its terms name rows of the stage before, and get their places last.
struct Draft {
  struct Source {
    Index row;
    int delay;
  };
  std::vector<Source> sources;
  double lag = 0;
  int longest_read = 0;
  int memory = 0;
  RowPlace place{};
};

// Lines up the children's mean arrival times. Delays are whole samples, but only their differences matter,
// so this tries several common offsets and keeps the one that rounds best.
Draft draft_row(const Node& node, double sweep, std::span<const Node> children, std::vector<Draft>& sources,
                const Dispersion& dispersion) {
  Draft draft;
  std::vector<double> wanted;
  for (const Node& child : children) {
    draft.sources.push_back({child.nearest_row(sweep), 0});
    wanted.push_back(-sweep * dispersion.mean_share(child.channels) - sources[draft.sources.back().row].lag);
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
    const int delay = draft.sources[i].delay = static_cast<int>(std::floor(wanted[i] + offset) - least);
    Draft& source = sources[draft.sources[i].row];
    source.longest_read = std::max(source.longest_read, delay);
    draft.memory = std::max(draft.memory, delay + source.memory);
    draft.lag += (delay + source.lag) * static_cast<double>(children[i].channels.size()) /
                 static_cast<double>(node.channels.size());
  }
  return draft;
}

std::vector<std::vector<Draft>> draft_rung(const Stages& stages, const Dispersion& dispersion) {
  std::vector<std::vector<Draft>> drafts(stages.size());
  drafts[0].resize(stages[0].size());
  for (std::size_t stage = 1; stage < stages.size(); ++stage) {
    for (const Node& node : stages[stage]) {
      const auto children = std::span(stages[stage - 1]).subspan(node.children.begin, node.children.size());
      for (Index row = 0; row < node.count; ++row)
        drafts[stage].push_back(draft_row(node, node.sweep(row), children, drafts[stage - 1], dispersion));
    }
  }
  return drafts;
}

[[noreturn]] void refuse(Index samples) {
  throw MemoryError(
      fmt::format("its dedispersion would need more than {} MiB for each beam, and is past the limit "
                  "on its size; lower the DM limit or max_width_s, or search fewer channels",
                  2 * samples / kMebibyte));
}

void add_rung(RowPlan& plan, const Stages& stages, const Dispersion& dispersion, int span, int rung) {
  std::vector<std::vector<Draft>> drafts = draft_rung(stages, dispersion);
  for (std::size_t stage = 0; stage < drafts.size(); ++stage) {
    const bool last = stage + 1 == drafts.size();
    for (Draft& draft : drafts[stage]) {
      const auto tail = static_cast<int>(round_up(draft.longest_read, kRowAlignment));
      draft.place = {static_cast<std::uint32_t>(plan.row_samples),
                     static_cast<std::uint32_t>(plan.tail_samples), tail};
      plan.tail_samples += tail;
      if (!last) plan.row_samples += tail + (span >> rung);
      if (stage == 0) {
        plan.channel_rows.push_back(draft.place);
        continue;
      }
      (last ? plan.searched : plan.stored[stage - 1])
          .rows.push_back({.first_term = static_cast<int>(plan.terms.size()),
                           .terms = static_cast<std::uint8_t>(draft.sources.size()),
                           .rung = static_cast<std::uint8_t>(rung),
                           .place = draft.place});
      for (const auto& [row, delay] : draft.sources)
        plan.terms.push_back(drafts[stage - 1][row].place.start() - delay);
    }
  }

  Index memory = 0;
  for (const Node& band : stages.back()) {
    const Index times = ceil_div(span >> rung, kCellSize);
    for (Index i = 0; i < band.count; ++i) {
      const Draft& draft = drafts.back()[band.first_row + i];
      SumRow& row = plan.searched.rows[plan.trials.size()];
      row.first_part = static_cast<std::uint8_t>(band.children.begin);
      row.end_part = static_cast<std::uint8_t>(band.children.end);
      row.cell = static_cast<int>(plan.cells + i / kCellSize * times);
      plan.trials.push_back({band.channels, band.sweep(i) * (1 << rung), draft.lag});
      memory = std::max<Index>(memory, draft.memory);
    }
    plan.cells += ceil_div(band.count, kCellSize) * times;
  }
  plan.memories.push_back(memory << rung);
}

}  // namespace

RowPlan::RowPlan(const Dispersion& dispersion, Index channels, const RowGrid& grid) {
  const Stages bands = split_band(channels);
  std::vector<Stages> rungs(grid.rungs, bands);
  Index rows = 0;
  Index least_samples = 0;
  for (int rung = 0; rung < grid.rungs; ++rung) {
    const Index more = space_rows(rungs[rung], dispersion, grid, rung);
    rows += more;
    least_samples += more * (grid.span >> rung);
  }
  if (rows > kMaxRows) refuse(least_samples / 2);

  // Each stage scales its sums back, which keeps the noise between 8 and 16 counts.
  stored.resize(bands.size() - 2);
  channel_variance = std::pow(static_cast<float>(kHistorySigma >> kInputShift), 2.0F);
  for (std::size_t stage = 0; stage < stored.size(); ++stage) {
    const auto summed = static_cast<float>(channels) / static_cast<float>(bands[stage + 1].size());
    for (; 3 * channel_variance * summed > 16 * 16; channel_variance /= 4) ++stored[stage].shift;
    stored[stage].limit = stage + 1 == stored.size() ? kPartLimit : kRowLimit;
  }

  for (int rung = 0; rung < grid.rungs; ++rung) {
    for (Stage& stage : stored) stage.first_rows.push_back(std::ssize(stage.rows));
    searched.first_rows.push_back(std::ssize(searched.rows));
    add_rung(*this, rungs[rung], dispersion, grid.span, rung);
  }
  if (row_samples > std::numeric_limits<std::uint32_t>::max()) refuse(row_samples);
}

}  // namespace beamsift
