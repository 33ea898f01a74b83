#include "io/net/pipe_input.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

namespace beamsift::io {
namespace {

// What one beam, and all beams together, may send while they wait for the others to connect. The first is 20
// s of one MeerKAT beam, and the second is 10 s of the 13 beams of Parkes.
constexpr Index kReadAheadEachBytes = 64 * kMebibyte;
constexpr Index kReadAheadAllBytes = 512 * kMebibyte;
// While waiting holds up no sender, it may last this many times as long. That makes the default 2 s into 20
// s, which is the default `idle_s`.
constexpr double kFreeWaitFactor = 10;
// How often waiting beams are checked. The value is a judgement, and small beside their wait.
constexpr std::chrono::milliseconds kGatheringPeriod(50);

}  // namespace

PipeInput::PipeInput(asio::io_context& events, PipeSettings settings, Handlers handlers)
    : events_(events),
      settings_(std::move(settings)),
      handlers_(std::move(handlers)),
      name_("stdin"),
      gathering_(settings_.listen ? settings_.hold_up_s() : 0),
      gathering_timer_(events) {
  if (settings_.listen) {
    listener_.emplace(events, *settings_.listen, std::bind_front(&PipeInput::accepted, this));
    name_ = "tcp://" + listener_->address();
  } else {
    add(STDIN_FILENO, "the sender");
  }
}

// Counts a refusal, and returns whether to log it.
bool PipeInput::count_refusal(Refusal reason) {
  // A flood of refusals must not fill the disk. The value is a judgement.
  constexpr Index kLoggedPerMinute = 20;
  ++traffic_.refused[reason];
  if (seconds_between(refusals_since_, time_now()) > 60) {
    refusals_since_ = time_now();
    recent_refusals_ = 0;
  }
  if (++recent_refusals_ == kLoggedPerMinute + 1)
    spdlog::warn("{}: this minute's further refusals are only counted", name_);
  return recent_refusals_ <= kLoggedPerMinute;
}

void PipeInput::accepted(asio::ip::tcp::socket socket, const asio::ip::tcp::endpoint& peer) {
  const auto turn_away = [&](Refusal reason, const std::string& why) {
    Connection::reply(socket.native_handle(), why);
    if (count_refusal(reason)) spdlog::warn("{}: refused {}: {}", name_, text_of(peer), why);
  };
  if (!allows(settings_.allow, bytes_of(peer.address()))) {
    return turn_away(Refusal::forbidden, "its address is not in this input's allow list");
  }
  if (std::ssize(connections_) >= settings_.max_connections) {
    const std::string why = fmt::format("past the limit of {} connections", settings_.max_connections);
    const std::shared_ptr<Connection> spare = spare_connection();
    refusing_ = !spare;
    if (!spare) return turn_away(Refusal::limit, why);
    if (count_refusal(Refusal::limit))
      spdlog::warn("{}: closed a connection that had sent nothing: {}", name_, why);
    spare->turn_away(why);
  }
  add(socket.release(), text_of(peer));
}

void PipeInput::add(int descriptor, const std::string& peer) {
  Connection::Owner& owner = *this;
  ++traffic_.connections;
  connections_.emplace_back(std::make_shared<Connection>(events_, descriptor, peer, settings_, owner))
      ->start();
}

// A connection that has sent nothing for `idle_s`, and may be closed in favour of a new sender. Null if there
// is none.
std::shared_ptr<Connection> PipeInput::spare_connection() const {
  const auto found = std::ranges::find_if(connections_, &Connection::overdue);
  return found != connections_.end() ? *found : nullptr;
}

std::optional<std::string> PipeInput::fault() const {
  if (!listener_) return std::nullopt;
  if (std::ssize(connections_) >= settings_.max_connections && refusing_ && !spare_connection())
    return fmt::format("it is refusing senders, past the limit of {} connections", settings_.max_connections);
  return listener_->fault();
}

// The clock by which beams wait for each other, in seconds. If `wait_s` is unset, it runs slowly while some
// beam is still sending and none is held up. The longer wait is worth having, since a beam that comes too
// late is searched without the others to veto its interference.
double PipeInput::gathering_time() {
  const bool costs_nothing = !settings_.wait_s &&
                             !std::ranges::all_of(waiting_, &Connection::sender_has_ended) &&
                             std::ranges::none_of(waiting_, &Connection::holds_up_sender);
  const Instant before = std::exchange(gathering_as_of_, time_now());
  return gathering_s_ += seconds_between(before, gathering_as_of_) / (costs_nothing ? kFreeWaitFactor : 1);
}

void PipeInput::header_read(const std::shared_ptr<Connection>& connection) {
  Header header = connection->header().header;
  header.spectra = kOpenEnded;
  gathering_.add(header, connection, gathering_time());
  waiting_.insert(connection);
  const Index sharers = std::max(header.beam_count, std::ssize(waiting_));
  connection->read_ahead(declares_beams(header) ? std::min(kReadAheadEachBytes, kReadAheadAllBytes / sharers)
                                                : 0);
  begin_ready();
}

void PipeInput::begin_ready() {
  for (const auto& group : gathering_.take_ready(stopped_ ? INFINITY : gathering_time())) {
    for (const auto& connection : group.members) waiting_.erase(connection);
    const PackedHeader& first = group.members.front()->header();
    const Index each = first.holds_all_beams ? first.header.beam_count : 1;
    std::vector<PackedHeader> declared;
    for (const auto& connection : group.members) declared.insert(declared.end(), each, connection->header());
    for (Index beam = 0; each > 1 && beam < each; ++beam) declared[beam].header.beam_number = beam + 1;
    // Beams that share a connection cannot leave each other behind.
    const ByteFeed::Patience patience{each > 1 ? kForeverS : settings_.hold_up_s(), !settings_.wait_s};
    const auto feed = std::make_shared<ByteFeed>(
        name_, std::move(declared), patience, each > 1 ? settings_.beam_spectra : 0, traffic_.spectra_lost);
    for (Index i = 0; i < std::ssize(group.members); ++i)
      group.members[i]->attach(feed, Range{i, i + 1}.scaled(each));
    handlers_.began(feed);
  }
  if (gathering_.empty()) return;
  gathering_timer_.expires_after(kGatheringPeriod);
  gathering_timer_.async_wait([this](const ErrorCode& error) {
    if (!error) begin_ready();
  });
}

void PipeInput::header_refused(const std::string& error) {
  if (count_refusal(Refusal::header)) handlers_.refused(error);
}

void PipeInput::closed(const std::shared_ptr<Connection>& connection) {
  connections_.remove(connection);
  refusing_ = false;
  --traffic_.connections;
  if (connections_.empty() && (stopped_ || !listener_)) handlers_.finished();
}

void PipeInput::stop() {
  stopped_ = true;
  if (listener_) listener_->close();
  if (listener_ && connections_.empty()) handlers_.finished();
  for (const auto& connection : connections_) connection->stop();
  begin_ready();
}

}  // namespace beamsift::io
