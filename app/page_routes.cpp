#include "app/page_routes.hpp"

#include <fmt/format.h>

#include <charconv>

#include "io/logs/line_parser.hpp"
#include "io/logs/log_files.hpp"
#include "io/logs/log_pages.hpp"
#include "io/plots/plots.hpp"
#include "page_files.hpp"
#include "pipeline/data/errors.hpp"
#include "pipeline/data/line_filter.hpp"

namespace beamsift::app {
namespace {

struct PageRequest {
  // A filter that few lines pass would otherwise read the whole log for one answer.
  static constexpr Index kMostBytes = 64 * kMebibyte;
  static constexpr Index kMostLines = 1000;

  PageRequest(const io::HttpQuery& query, bool filtered) {
    for (const auto& [key, text] : query) {
      try {
        take(key, text, filtered);
      } catch (const UsageError& error) {
        throw UsageError(fmt::format("{}: {}", key, error.what()));
      }
    }
  }

  void take(const std::string& key, const std::string& text, bool filtered) {
    if (key == "before" || key == "after") {
      (key == "before" ? limits.before : limits.after) = io::LogPlace::parse(text);
    } else if (key == "limit") {
      const char* end = text.data() + text.size();
      if (std::from_chars(text.data(), end, lines = 0).ptr != end || lines < 1 || lines > kMostLines)
        throw UsageError(fmt::format("'{}' is not a number from 1 to {}", text, kMostLines));
    } else if (filtered) {
      filter.set(key, text);
    } else {
      throw UsageError("there is no such key");
    }
  }

  io::PageLimits limits{.most_bytes = kMostBytes};
  Index lines = 100;
  LineFilter filter;
};

io::HttpReply page_of(const std::filesystem::path& directory, std::string_view log,
                      const PageRequest& request, const std::function<bool(std::string_view)>& wanted) {
  std::vector<std::string> lines;
  const io::PageEnds ends = io::read_backwards(directory, log, request.limits, [&](std::string_view line) {
    if (wanted(line)) lines.emplace_back(line);
    return std::ssize(lines) < request.lines;
  });
  return {200, "application/json",
          fmt::format(R"({{"{}":[{}],"older":{},"newer":"{}"}})"
                      "\n",
                      log.substr(0, log.find('.')), fmt::join(lines, ","),
                      ends.older ? '"' + ends.older->text() + '"' : "null", ends.newer.text())};
}

io::HttpReply list_candidates(const std::filesystem::path& directory, const io::HttpQuery& query) {
  const PageRequest request(query, true);
  io::LineParser parser;
  return page_of(directory, io::kCandidates, request, [&](std::string_view text) {
    const LoggedLine* line = parser.parse(text);
    return line != nullptr && request.filter.passes(*line);
  });
}

io::HttpReply list_observations(const std::filesystem::path& directory, const io::HttpQuery& query) {
  return page_of(directory, io::kObservations, {query, false},
                 [](std::string_view text) { return io::Json::accept(text); });
}

io::HttpReply draw_picture(const std::filesystem::path& directory, const io::HttpQuery& query) try {
  const auto id = query.find("id");
  if (id == query.end()) throw UsageError("it needs ?id=ID");
  io::LineParser parser;
  std::optional<LoggedLine> found;
  io::read_backwards(directory, io::kCandidates, {}, [&](std::string_view text) {
    const LoggedLine* line = text.find(id->second) != std::string_view::npos ? parser.parse(text) : nullptr;
    if (line != nullptr && line->id == id->second) found = *line;
    return !found;
  });
  if (!found) throw InputError("no line has that id");
  const std::optional<io::LoggedObservation> observation =
      io::find_observation(directory, found->observation);
  if (!observation) throw InputError("its observation is not in the logs");
  return {200, "image/png", io::plot_line(directory, *observation, *found)};
} catch (const InputError& error) {
  return {.status = 404, .body = std::string(error.what()) + '\n'};
}

}  // namespace

io::HttpServer::Routes page_routes(const std::filesystem::path& directory) {
  const auto file = [](const char* type, const char* text) {
    return io::HttpServer::Route{[=](const io::HttpQuery&) {
      return io::HttpReply{200, fmt::format("text/{}; charset=utf-8", type), text};
    }};
  };
  const auto from_logs = [&](auto answer) {
    return io::HttpServer::Route{std::bind_front(answer, directory), true};
  };
  return {{"/", file("html", kPageHtml)},
          {"/page.css", file("css", kPageStyle)},
          {"/page.js", file("javascript", kPageScript)},
          {"/api/candidates", from_logs(list_candidates)},
          {"/api/observations", from_logs(list_observations)},
          {"/api/picture", from_logs(draw_picture)}};
}

}  // namespace beamsift::app
