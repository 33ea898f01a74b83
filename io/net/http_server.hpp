#pragma once

// The small HTTP server behind the daemon's health, metrics and page.

#include "io/net/listener.hpp"
// That brings in our Asio header, which must come before any of Boost's.

#include <boost/asio/thread_pool.hpp>
#include <map>

namespace beamsift::io {

struct HttpReply {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

// A URL's decoded parameters, by name. A parameter with an empty value is left out.
using HttpQuery = std::map<std::string, std::string>;

// Answers a fixed set of paths, with one request on each connection. It works on the thread
// that runs `events`.
class HttpServer {
 public:
  struct Route {
    // Makes the reply. If it throws a UsageError the status is 400, and for any other exception 500.
    std::function<HttpReply(const HttpQuery&)> answer;
    // A route that reads files is slow. It runs on worker threads, perhaps on two at once.
    bool slow = false;
    // A route that reveals no candidate may be reached by any host name, as a monitoring system may need to.
    bool by_any_name = false;
    // A route that changes something takes only POST, and from a browser only that of this server's own page.
    // Every other route takes only GET and HEAD.
    bool changes = false;
  };
  using Routes = std::map<std::string, Route, std::less<>>;  // by path

  // Listens at once, and throws std::runtime_error if it cannot. A request must name the server by an IP
  // address, the host of `address`, one of `names`, this machine's own name, or localhost.
  HttpServer(asio::io_context& events, const Address& address, Routes routes,
             std::vector<std::string> names = {});

  ~HttpServer() { workers_.stop(); }

  // HOST:PORT, with the port that the system chose if port 0 was asked for.
  std::string address() const { return listener_.address(); }

 private:
  class Exchange;
  struct Site;
  // With two threads, one slow request does not hold up the next. The value is a judgement.
  static constexpr int kWorkers = 2;

  std::shared_ptr<Site> site_;
  Listener listener_;
  asio::thread_pool workers_{kWorkers};
};

}  // namespace beamsift::io
