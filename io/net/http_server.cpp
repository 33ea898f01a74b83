#include "io/net/http_server.hpp"

#include <netdb.h>
#include <unistd.h>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <charconv>
#include <list>
#include <set>

#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

namespace http = boost::beast::http;

// The four limits here are judgements and not measurements.
//
// Beyond this many connections the oldest is closed, so that idle clients can never keep a health check out.
constexpr std::size_t kMostHttpClients = 256;
// Requests that wait for a worker cannot be closed in that way, so there must be fewer of them.
constexpr int kMostSlowRequests = 64;
// A request is only a header.
constexpr std::uint32_t kMaxRequestBytes = 8192;
// A connection is closed after this time, whether or not it has been answered.
constexpr std::chrono::seconds kExchangeTime(10);

// A host name in lower case, without its port, brackets or final dot.
std::string bare_name(std::string_view host) {
  const std::optional<Address> with_port = Address::parse(host);
  std::string name = with_port ? with_port->host : std::string(host);
  if (name.starts_with('[') && name.ends_with(']')) name = name.substr(1, name.size() - 2);
  if (name.ends_with('.')) name.pop_back();
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name;
}

// This machine's names, as `hostname`, `hostname --short` and `hostname --fqdn` print them.
std::vector<std::string> machine_names() {
  std::array<char, NI_MAXHOST> text{};
  if (gethostname(text.data(), text.size() - 1) != 0) return {};
  const std::string name = text.data();
  std::vector<std::string> names{name, name.substr(0, name.find('.'))};
  const addrinfo wanted{.ai_flags = AI_CANONNAME};
  if (addrinfo* found = nullptr; getaddrinfo(name.c_str(), nullptr, &wanted, &found) == 0) {
    if (found->ai_canonname != nullptr) names.emplace_back(found->ai_canonname);
    freeaddrinfo(found);
  }
  return names;
}

// Undoes a URL's escapes: %XX for a byte, and + for a space.
std::string decoded(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char* digits = text.data() + i + 1;
    unsigned char byte = 0;
    const bool escaped = text[i] == '%' && i + 2 < text.size() &&
                         std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += escaped ? static_cast<char>(byte) : (text[i] == '+' ? ' ' : text[i]);
    i += escaped ? 2 : 0;
  }
  return plain;
}

// Calls the route with the parameters in `text`, the part of the URL after its question mark.
HttpReply ask(const HttpServer::Route& route, std::string_view text) try {
  HttpQuery query;
  while (!text.empty()) {
    const std::string_view pair = text.substr(0, text.find('&'));
    text.remove_prefix(std::min(pair.size() + 1, text.size()));
    const std::size_t equals = std::min(pair.find('='), pair.size());
    if (equals + 1 < pair.size()) query[decoded(pair.substr(0, equals))] = decoded(pair.substr(equals + 1));
  }
  return route.answer(query);
} catch (const UsageError& error) {
  return {.status = 400, .body = std::string(error.what()) + '\n'};
} catch (const std::exception& error) {
  return {.status = 500, .body = std::string(error.what()) + '\n'};
}

}  // namespace

// What the exchanges share. They may outlive the server, until its event loop is destroyed.
struct HttpServer::Site {
  // Whether the value of a request's Host header names this server.
  //
  // Any web site can point a name of its own at this machine ("DNS rebinding"). An operator's browser then
  // lets that site's scripts read our answers, even on loopback. Such a request carries the site's name as
  // its Host. An IP address is no site's name, so it passes. So does an empty Host, which no browser sends.
  bool is_known_as(std::string_view host) const {
    const std::string name = bare_name(host);
    return name.empty() || names.contains(name) || name.ends_with(".localhost") || Subnet::parse(name);
  }

  Routes routes;
  std::set<std::string> names{"localhost"};
  std::list<std::weak_ptr<Exchange>> exchanges;  // the oldest first
  int slow_requests = 0;
};

// One request and its reply.
class HttpServer::Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(asio::ip::tcp::socket socket, std::shared_ptr<Site> site, asio::thread_pool& workers)
      : socket_(std::move(socket)),
        deadline_(socket_.get_executor(), kExchangeTime),
        site_(std::move(site)),
        workers_(workers) {}

  void start() {
    deadline_.async_wait([exchange = weak_from_this()](const ErrorCode&) {
      if (const auto self = exchange.lock()) self->socket_.close();
    });
    make_room();
    request_.header_limit(kMaxRequestBytes);
    http::async_read_header(
        socket_, buffer_, request_,
        [self = shared_from_this()](const ErrorCode& error, std::size_t) { self->answer(error); });
  }

 private:
  void make_room() {
    auto& all = site_->exchanges;
    all.remove_if([](const auto& exchange) { return exchange.expired(); });
    if (all.size() >= kMostHttpClients) {
      const auto oldest =
          std::ranges::find_if(all, [](const auto& exchange) { return !exchange.lock()->with_worker_; });
      oldest->lock()->socket_.close();
      all.erase(oldest);
    }
    all.push_back(weak_from_this());
  }

  // A browser names the page that makes a POST in Origin, and no script can forge that. A request without it
  // is from a program, which could reach the port anyway.
  bool is_from_elsewhere() const {
    const auto& request = request_.get();
    const std::string host(request[http::field::host]);
    const auto origin = request[http::field::origin];
    const auto relation = request["Sec-Fetch-Site"];
    return (request.count(http::field::origin) > 0 && origin != "http://" + host &&
            origin != "https://" + host) ||
           (!relation.empty() && relation != "same-origin");
  }

  void answer(const ErrorCode& error) {
    if (error == http::error::header_limit)
      return send({.status = 431, .body = "past the limit of 8 KiB for a request\n"});
    if (error) return send({.status = 400, .body = "not an HTTP request\n"});
    const std::string_view target(request_.get().target().data(), request_.get().target().size());
    const std::string_view path = target.substr(0, target.find('?'));
    const std::string_view query = target.substr(std::min(path.size() + 1, target.size()));
    const auto found = site_->routes.find(path);
    const http::verb method = request_.get().method();
    changes_ = found != site_->routes.end() && found->second.changes;
    if (changes_ ? method != http::verb::post : method != http::verb::get && method != http::verb::head)
      return send({.status = 405, .body = changes_ ? "it takes only POST\n" : "read-only\n"});
    if (changes_ && is_from_elsewhere())
      return send({.status = 403, .body = "only this server's own page may ask that\n"});
    const auto host = request_.get()[http::field::host];
    if (!site_->is_known_as({host.data(), host.size()}) &&
        (found == site_->routes.end() || !found->second.by_any_name)) {
      return send(
          {.status = 403,
           .body =
               "this server is not known by that name; add it to http_hosts, or give view --http-host\n"});
    }
    if (found == site_->routes.end()) {
      std::string known = "not found; there are";
      for (const auto& [other, route] : site_->routes) known += ' ' + other;
      return send({.status = 404, .body = known + '\n'});
    }
    if (!found->second.slow) return send(ask(found->second, query));
    if (site_->slow_requests == kMostSlowRequests)
      return send({.status = 503, .body = "past the limit of 64 requests that read files\n"});
    ++site_->slow_requests;
    with_worker_ = true;
    asio::post(workers_, [self = shared_from_this(), &route = found->second, query]() mutable {
      HttpReply reply = ask(route, query);
      const auto events = self->socket_.get_executor();
      asio::post(events, [self = std::move(self), reply = std::move(reply)] {
        --self->site_->slow_requests;
        self->with_worker_ = false;
        self->send(reply);
      });
    });
  }

  void send(HttpReply reply) {
    response_.result(reply.status);
    response_.set(http::field::content_type, reply.content_type);
    response_.set(http::field::allow, changes_ ? "POST" : "GET, HEAD");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set("Content-Security-Policy", "default-src 'self'; img-src 'self' blob: data:");
    // Another site could put the page in a frame, and have a visitor press its keys unawares.
    if (std::ranges::any_of(site_->routes, [](const auto& entry) { return entry.second.changes; }))
      response_.set(http::field::x_frame_options, "DENY");
    response_.set(http::field::cache_control, "no-cache");
    response_.keep_alive(false);
    response_.content_length(reply.body.size());
    if (request_.get().method() != http::verb::head) response_.body() = std::move(reply.body);
    http::async_write(socket_, response_, [self = shared_from_this()](const ErrorCode&, std::size_t) {});
  }

  asio::ip::tcp::socket socket_;
  asio::steady_timer deadline_;
  std::shared_ptr<Site> site_;
  asio::thread_pool& workers_;
  bool with_worker_ = false;
  bool changes_ = false;  // as its route
  boost::beast::flat_buffer buffer_;
  http::request_parser<http::empty_body> request_;
  http::response<http::string_body> response_;
};

HttpServer::HttpServer(asio::io_context& events, const Address& address, Routes routes,
                       std::vector<std::string> names)
    : listener_(events, address, [this](asio::ip::tcp::socket socket, const auto& /*peer*/) {
        std::make_shared<Exchange>(std::move(socket), site_, workers_)->start();
      }) {
  names.push_back(address.host);
  site_ = std::make_shared<Site>(Site{std::move(routes)});
  for (const std::string& name : names) site_->names.insert(bare_name(name));
  for (const std::string& name : machine_names()) site_->names.insert(bare_name(name));
}

}  // namespace beamsift::io
