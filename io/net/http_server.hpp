#pragma once

#include <map>

#include "io/net/listener.hpp"

namespace beamsift::io {

struct HttpReply {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

// Answers GET and HEAD for some paths, on the thread of its events.
class HttpServer {
 public:
  using Routes = std::map<std::string, std::function<HttpReply()>, std::less<>>;

  // Throws std::runtime_error if the address cannot be had.
  HttpServer(asio::io_context& events, const Address& address, Routes routes);

  std::string address() const { return listener_.address(); }

 private:
  // Each exchange shares it, so its count of owners is also a count of those.
  std::shared_ptr<const Routes> routes_;
  Listener listener_;
};

}  // namespace beamsift::io
