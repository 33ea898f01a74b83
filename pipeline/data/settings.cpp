#include "pipeline/data/settings.hpp"

namespace beamsift {

const char* reason_for_drift_search(const Header& header) {
  return header.channel_hz() < 100 ? "its channels are narrower than 100 Hz" : nullptr;
}

}  // namespace beamsift
