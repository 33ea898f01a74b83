#pragma once

#include "io/net/listener.hpp"
// That brings in Asio, with what it needs first.

#include <boost/asio/thread_pool.hpp>
#include <map>

namespace beamsift::io {

struct HttpReply {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

using HttpQuery = std::map<std::string, std::string>;

// Answers GET and HEAD for some paths, on the thread of its events.
class HttpServer {
 public:
  struct Route {
    // A UsageError gives status 400, and any other 500.
    std::function<HttpReply(const HttpQuery&)> answer;
    bool slow = false;         // it reads files, so it runs on another thread
    bool by_any_name = false;  // it tells of no candidate, so a monitor may reach it by any alias
  };
  using Routes = std::map<std::string, Route, std::less<>>;

  // It answers to its address, to `names`, and to those that all HostNames have. Throws std::runtime_error if
  // the address cannot be had.
  HttpServer(asio::io_context& events, const Address& address, Routes routes,
             std::vector<std::string> names = {});

  ~HttpServer() { workers_.stop(); }

  std::string address() const { return listener_.address(); }

 private:
  class Exchange;
  struct Site;
  static constexpr int kWorkers = 2;

  std::shared_ptr<Site> site_;
  Listener listener_;
  asio::thread_pool workers_{kWorkers};
};

}  // namespace beamsift::io
