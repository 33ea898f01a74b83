#include "pipeline/injection/schedule.hpp"

#include <numbers>

namespace beamsift {
namespace {

constexpr double kHourSeconds = 3600;
// The search is blind under an injection, so they may cover only this share of one beam's samples. It is a
// judgement, which trades test signals against real ones.
constexpr double kMostCovered = 0.04;

}  // namespace

Schedule::Schedule(const Search& search, SignalModel model, const InjectionSettings& settings,
                   std::string_view observation)
    : search_(search), model_(std::move(model)), dice_(settings.seed) {
  for (const char letter : observation) dice_ = dice_.at(letter);
  phase_ = dice_.share();
  first_place_ = dice_.share();
  const double hour = kHourSeconds / search.plan().header.spectrum_s;
  per_hour_ = std::min(settings.per_hour, kMostCovered * hour / model_.spectra_covered);
  interval_ = hour / per_hour_;
  while (turn_time() < 0) ++turn_;
  draw_next();
}

double Schedule::turn_time() const {
  return (static_cast<double>(turn_) + phase_ + dice_.at(2 * turn_).share() / 2) * interval_;
}

void Schedule::draw_next() {
  const Plan& plan = search_.plan();
  next_.reset();
  if (turn_time() >= static_cast<double>(plan.header.spectra)) return;
  Dice dice = dice_.at(2 * turn_ + 1);
  // What is only in the incoherent beam is vetoed by design.
  const std::optional<Index>& incoherent = plan.field.incoherent;
  auto beam = static_cast<Index>(dice.bits() % (plan.beams - (incoherent ? 1 : 0)));
  if (incoherent && beam >= *incoherent) ++beam;
  // Steps of the golden ratio keep any run of places as far apart as steps can.
  const double place = std::fmod(first_place_ + std::numbers::phi * static_cast<double>(number_), 1);
  next_ = model_.draw({number_, beam, turn_time(), origin_, place, dice});
  next_->injection().kind = &search_.kind;
}

std::unique_ptr<InjectedSignal> Schedule::take() {
  std::unique_ptr<InjectedSignal> signal = std::move(next_);
  ++turn_;
  ++number_;
  draw_next();
  return signal;
}

std::unique_ptr<InjectedSignal> Schedule::take_before(Index spectrum) {
  return next_ && next_->extent().spectra.begin < spectrum ? take() : nullptr;
}

std::vector<std::unique_ptr<InjectedSignal>> Schedule::restart_at(Index spectrum) {
  std::vector<std::unique_ptr<InjectedSignal>> passed;
  while (next_ && turn_time() < static_cast<double>(spectrum)) passed.push_back(take());
  origin_ = spectrum;
  draw_next();
  return passed;
}

}  // namespace beamsift
