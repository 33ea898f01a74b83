#include "io/merge/broker.hpp"

#include <nats/nats.h>
#include <spdlog/spdlog.h>

namespace beamsift::io {
namespace {

// How long a request waits before the broker counts as unreachable. The value is a judgement.
constexpr std::int64_t kAnswerMs = 3000;
// How long a stream that beamsift makes keeps a message, and so how long `merge` may be down. A judgement.
constexpr std::chrono::nanoseconds kKept = std::chrono::days(7);

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

std::string subject_of(const NatsSettings& settings) { return settings.stream + ".lines"; }

// Returns the address without the user and the password that it may hold.
std::string shown(const std::string& url) { return url.substr(url.rfind('@') + 1); }

}  // namespace

struct Broker::Connection {
  Owned<natsConnection> socket{nullptr, natsConnection_Destroy};
  Owned<jsCtx> streams{nullptr, jsCtx_Destroy};
  // Whether goes_on_from() has checked the messages on this connection. Once is enough, since a server loses
  // messages only when it restarts, which ends the connection.
  bool vouched = false;
};

Broker::Broker(NatsSettings settings) : settings_(std::move(settings)) {}
Broker::~Broker() = default;

void Broker::check(int status) {
  if (status == NATS_OK) return;
  const char* detail = nats_GetLastError(nullptr);
  const std::string cause =
      status == NATS_NO_RESPONDERS              ? "it has no JetStream, or is starting"
      : status == NATS_SECURE_CONNECTION_WANTED ? "it does not require TLS, which a tls:// address asks for"
      : status == NATS_ERR && detail != nullptr ? detail
                                                : natsStatus_GetText(static_cast<natsStatus>(status));
  connection_.reset();
  if (!std::exchange(failing_, true))
    spdlog::warn("broker {}: {}; trying again", shown(settings_.url), cause);
  throw BrokerError(cause);
}

Broker::Connection& Broker::connection() {
  if (connection_) return *connection_;
  natsOptions* options = nullptr;
  check(natsOptions_Create(&options));
  const Owned<natsOptions> owned(options, natsOptions_Destroy);
  check(natsOptions_SetURL(options, settings_.url.c_str()));
  // The client ignores the scheme. Unless it is told, it uses TLS only if the server asks for it.
  if (settings_.url.starts_with("tls://")) check(natsOptions_SetSecure(options, true));
  check(natsOptions_SetAllowReconnect(options, false));
  check(natsOptions_SetSendAsap(options, true));
  check(natsOptions_SetWriteDeadline(options, kAnswerMs));
  natsConnection* socket = nullptr;
  check(natsConnection_Connect(&socket, options));
  connection_ = std::make_unique<Connection>();
  connection_->socket.reset(socket);
  jsOptions patience;
  jsOptions_Init(&patience);
  patience.Wait = kAnswerMs;
  jsCtx* streams = nullptr;
  check(natsConnection_JetStream(&streams, socket, &patience));
  connection_->streams.reset(streams);
  return *connection_;
}

Broker::Extent Broker::extent() {
  jsCtx* streams = connection().streams.get();
  jsStreamInfo* info = nullptr;
  natsStatus status = js_GetStreamInfo(&info, streams, settings_.stream.c_str(), nullptr, nullptr);
  if (status == NATS_NOT_FOUND) {
    const std::string subject = subject_of(settings_);
    const char* subjects[] = {subject.c_str()};
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = settings_.stream.c_str();
    config.Subjects = subjects;
    config.SubjectsLen = 1;
    config.Storage = js_FileStorage;
    config.MaxAge = kKept.count();
    status = js_AddStream(&info, streams, &config, nullptr, nullptr);
  }
  check(status);
  const Owned<jsStreamInfo> owned(info, jsStreamInfo_Destroy);
  Index most_bytes = natsConnection_GetMaxPayload(connection().socket.get());
  if (info->Config->MaxMsgSize > 0) most_bytes = std::min<Index>(most_bytes, info->Config->MaxMsgSize);
  return {info->Created, static_cast<Index>(info->State.FirstSeq), static_cast<Index>(info->State.LastSeq),
          info->State.LastTime, most_bytes};
}

bool Broker::goes_on_from(const Json& mark, const Extent& now) {
  if (!mark.contains("last") || mark.at("stream") != now.created || mark.at("last") > now.last) return false;
  const Index last = mark.at("last");
  if (connection().vouched || last == 0 || last < now.first) return connection().vouched = true;
  const std::optional<Message> message = get(last);
  // If the message is not the same, the caller starts again from `now`, which needs no further check.
  connection().vouched = true;
  return message && mark.at("last_stored") == message->stored;
}

void Broker::publish(std::string_view message) {
  check(js_Publish(nullptr, connection().streams.get(), subject_of(settings_).c_str(), message.data(),
                   static_cast<int>(message.size()), nullptr, nullptr));
  if (std::exchange(failing_, false)) spdlog::info("broker {}: it answers again", shown(settings_.url));
}

std::optional<Broker::Message> Broker::get(Index number) {
  natsMsg* message = nullptr;
  const natsStatus status =
      js_GetMsg(&message, connection().streams.get(), settings_.stream.c_str(), number, nullptr, nullptr);
  if (status == NATS_NOT_FOUND) return std::nullopt;
  check(status);
  if (std::exchange(failing_, false)) spdlog::info("broker {}: it answers again", shown(settings_.url));
  const Owned<natsMsg> owned(message, natsMsg_Destroy);
  return Message{std::string(natsMsg_GetData(message), natsMsg_GetDataLength(message)),
                 natsMsg_GetTime(message)};
}

}  // namespace beamsift::io
