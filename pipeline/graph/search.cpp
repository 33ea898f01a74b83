
#include <fmt/core.h>

#include "pipeline/graph/search.hpp"

namespace beamsift {
namespace {

std::string field_text(const BeamField& field) {
  return fmt::format("{} beams, {}{}; {} coincidence; {}", field.count,
                     field.mapped()
                         ? fmt::format("with neighbours within {:.3g} degrees", field.neighbour_deg)
                         : "with no positions",
                     field.incoherent ? ", one of them incoherent" : "", field.measures ? "with" : "no",
                     field.cancels() ? fmt::format("cancelling from {} references", field.references.size())
                                     : "no cancelling");
}

}  // namespace

std::vector<std::string> describe(const Search& search, const MemoryPlan& memory) {
  std::vector<std::string> sentences = search.describe(memory);
  if (search.plan().beams > 1) sentences.push_back(field_text(search.plan().field));
  return sentences;
}

std::vector<std::string> cautions(const Search& search) {
  std::vector<std::string> sentences = search.cautions();
  const Header& header = search.plan().header;
  const bool endless = header.spectra == kOpenEnded;
  const double expected =
      search.expected_false_alarms(header.spectra) * (endless ? kDaySeconds / header.duration_s() : 1);
  if (std::round(expected) >= 1) {
    sentences.push_back(fmt::format("noise alone is expected to pass S/N {} about {:.0f} time(s){}",
                                    search.snr, std::max(1.0, expected), endless ? " a day" : ""));
  }
  return sentences;
}

}  // namespace beamsift
