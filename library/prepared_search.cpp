#include "library/prepared_search.hpp"

#include <spdlog/spdlog.h>

#include "io/sources/overruling.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

void announce(const std::string& name, const Search& search, const MemoryPlan& memory,
              const SearchSettings& settings) {
  const Header& header = search.plan().header;
  const char* why = nullptr;
  choose_search_kind(header, settings, &why);
  if (why != nullptr) spdlog::info("{}: {}, so it gets the {} search", name, why, search.kind.name);
  for (const auto& [key, stated] : header.overruled)
    spdlog::info("{}: the settings overrule its {}{}", name, key,
                 stated ? fmt::format(" of {}", *stated) : "");
  for (const std::string& sentence : describe(search, memory)) spdlog::info("{}: {}", name, sentence);
  for (const auto& sentences :
       {cautions_about(header), cautions_about(settings.masks, header), cautions(search)}) {
    for (const std::string& sentence : sentences) spdlog::warn("{}: {}", name, sentence);
  }
}

}  // namespace

// A search that is injected into stays in one piece, since the injector follows one producer.
PreparedSearch::PreparedSearch(Machine& machine, const std::string& name, const Header& header,
                               const BeamField& field, const SearchSettings& settings, Intake intake,
                               Activity& activity, MemoryLedger::Term term)
    : search(plan_search(header, field, settings)),
      graphs(search, machine.ledger.limits(), machine.ledger.room(), intake, !settings.injection) {
  announce(name, *search, graphs.memory(), settings);
  if (const Index workers = std::max(graphs.parts(), graphs.memory().workers); workers > 1)
    spdlog::info("{}: its {} divided among {} GPUs", name, graphs.parts() > 1 ? "band is" : "beams are",
                 workers);
  loan = borrow(machine, name, graphs.need(), activity, term);
  graphs.allocate(*machine.backend, machine.pool, machine.next_worker++);
}

void stand_by(Machine& machine, Standby& standby, const SearchSettings& settings, Activity& activity) {
  const Header header = standby.layout.header(0, 0);
  const io::Json wanted{choose_search_kind(header, settings).name, io::settings_record(settings)};
  if (standby.prepared && standby.settings == wanted) return;
  standby.prepared.reset();
  standby.settings = wanted;
  standby.prepared = std::make_unique<PreparedSearch>(
      machine, standby.name, header, BeamField(standby.layout.beams, settings.beams), settings,
      Intake{Intake::Kind::stream, standby.layout.heap}, activity, MemoryLedger::Term::standing);
  // Otherwise the CPU's search would spend its first minute on page faults, while the data cannot wait.
  if (!machine.ledger.limits().has_device) standby.prepared->graphs.touch_memory();
}

MemoryLedger::Loan borrow(Machine& machine, const std::string& name, const MemoryBudget& amount,
                          Activity& activity, MemoryLedger::Term term) {
  const Activity::Wait for_others(activity);
  return machine.ledger.borrow(
      amount, term, [&] { spdlog::warn("{}: waiting for memory that other searches hold", name); });
}

void require_stream_room(double bytes, Index allowed_bytes) {
  if (bytes <= static_cast<double>(allowed_bytes)) return;
  throw MemoryError(
      fmt::format("holding its samples needs {:.0f} MiB and may use {} MiB; raise buffer.stream_mib, or "
                  "lower window_s or max_width_s",
                  std::ceil(bytes / kMebibyte), allowed_bytes / kMebibyte));
}

}  // namespace beamsift
