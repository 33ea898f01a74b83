#include "io/net/http_server.hpp"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

namespace beamsift::io {
namespace {

namespace http = boost::beast::http;

constexpr long kMostHttpClients = 64;
constexpr std::uint32_t kMaxRequestBytes = 8192;
constexpr std::chrono::seconds kExchangeTime(10);

// One request and its reply.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(asio::ip::tcp::socket socket, std::shared_ptr<const HttpServer::Routes> routes)
      : socket_(std::move(socket)),
        deadline_(socket_.get_executor(), kExchangeTime),
        routes_(std::move(routes)) {}

  void start() {
    deadline_.async_wait([exchange = weak_from_this()](const ErrorCode&) {
      if (const auto self = exchange.lock()) self->socket_.close();
    });
    if (routes_.use_count() - 1 > kMostHttpClients)
      return send({.status = 503, .body = "past the limit of 64 clients\n"});
    request_.header_limit(kMaxRequestBytes);
    http::async_read_header(socket_, buffer_, request_,
                            [self = shared_from_this()](const ErrorCode& error, std::size_t) {
                              self->send(self->answer(error));
                            });
  }

 private:
  HttpReply answer(const ErrorCode& error) const {
    if (error == http::error::header_limit)
      return {.status = 431, .body = "past the limit of 8 KiB for a request\n"};
    if (error) return {.status = 400, .body = "not an HTTP request\n"};
    const http::verb method = request_.get().method();
    if (method != http::verb::get && method != http::verb::head)
      return {.status = 405, .body = "read-only\n"};
    const std::string_view target(request_.get().target().data(), request_.get().target().size());
    const auto route = routes_->find(target.substr(0, target.find('?')));
    if (route != routes_->end()) return route->second();
    HttpReply missing{.status = 404, .body = "not found; there are"};
    for (const auto& [path, serve] : *routes_) missing.body += ' ' + path;
    missing.body += '\n';
    return missing;
  }

  void send(HttpReply reply) {
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.content_type);
    response_.set(http::field::allow, "GET, HEAD");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.keep_alive(false);
    response_.content_length(reply.body.size());
    if (request_.get().method() != http::verb::head) response_.body() = std::move(reply.body);
    http::async_write(socket_, response_, [self = shared_from_this()](const ErrorCode&, std::size_t) {});
  }

  asio::ip::tcp::socket socket_;
  asio::steady_timer deadline_;
  std::shared_ptr<const HttpServer::Routes> routes_;
  boost::beast::flat_buffer buffer_;
  http::request_parser<http::empty_body> request_;
  http::response<http::string_body> response_;
};

}  // namespace

HttpServer::HttpServer(asio::io_context& events, const Address& address, Routes routes)
    : routes_(std::make_shared<const Routes>(std::move(routes))),
      listener_(events, address, [this](asio::ip::tcp::socket socket, const auto& /*peer*/) {
        std::make_shared<Exchange>(std::move(socket), routes_)->start();
      }) {}

}  // namespace beamsift::io
