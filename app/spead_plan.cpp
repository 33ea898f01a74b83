#include "app/spead_plan.hpp"

#include <fmt/core.h>

#include "app/describe.hpp"
#include "app/searcher.hpp"
#include "io/spead/heap_pool.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::app {

std::vector<std::string> describe_spead(const SpeadSettings& input, const SearchSettings& search,
                                        const BufferSettings& buffer, const BackendLimits& limits) try {
  const SpeadLayout& layout = input.layout;
  const Header header = layout.header(0, 0);
  const Plan plan = make_plan(header, {layout.beams, search.beams}, search);
  const double held_bytes = io::HeapPool(input).bytes_for(lookahead(header, search, buffer));
  require_stream_room(held_bytes, memory_budget(limits, buffer).stream_bytes);
  std::vector<std::string> lines =
      describe(plan, plan_memory(plan, limits, buffer, {Intake::Kind::stream, layout.heap}));
  lines.push_back(
      fmt::format("{} beam(s) with a spectrum every {:.6g} s, at {:.3g} Gb/s, held in {:.0f} MiB more",
                  layout.beams, header.spectrum_s,
                  8e-9 * static_cast<double>(layout.heaps_at_once() * layout.heap_bytes()) / layout.heap_s(),
                  std::ceil(held_bytes / kMebibyte)));
  return lines;
} catch (const InputError& error) {
  throw UsageError(fmt::format("spead://{}: {}", input.listen.front().text(), error.what()));
}

}  // namespace beamsift::app
