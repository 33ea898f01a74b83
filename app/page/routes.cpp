#include "app/page/routes.hpp"

#include <fmt/format.h>

#include <charconv>

#include "io/logs/candidate_filter.hpp"
#include "io/logs/candidate_parser.hpp"
#include "io/logs/log_index.hpp"
#include "io/logs/log_pages.hpp"
#include "io/logs/repeats.hpp"
#include "io/plots/plots.hpp"
#include "page_files.hpp"
#include "pipeline/core/errors.hpp"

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
  CandidateFilter filter;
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

io::HttpReply list_candidates(const std::shared_ptr<io::Repeats>& repeats,
                              const std::filesystem::path& directory, const io::HttpQuery& query) {
  const PageRequest request(query, true);
  io::CandidateParser parser;
  return page_of(directory, io::kCandidates, request, [&](std::string_view text) {
    const Candidate* line = parser.parse(text);
    return line != nullptr && repeats->shows(*line, request.filter);
  });
}

io::HttpReply list_observations(const std::filesystem::path& directory, const io::HttpQuery& query) {
  return page_of(directory, io::kObservations, {query, false},
                 [](std::string_view text) { return io::Json::accept(text); });
}

// It is most likely just before the place that the page gives, or among the newest.
std::optional<Candidate> find_line(const std::filesystem::path& directory, const std::string& id,
                                   const std::optional<io::LogPlace>& before) {
  io::CandidateParser parser;
  std::optional<Candidate> found;
  const auto look_at = [&](std::string_view text) {
    const Candidate* line = text.find(id) != std::string_view::npos ? parser.parse(text) : nullptr;
    if (line != nullptr && line->id == id) found = *line;
    return !found;
  };
  io::read_backwards(directory, io::kCandidates, {.before = before, .most_bytes = PageRequest::kMostBytes},
                     look_at);
  if (!found)
    look_at(io::LogIndex::for_reading(directory)->find_candidate(io::observation_in_id(id), id).value_or(""));
  return found;
}

io::HttpReply draw_picture(const std::filesystem::path& directory, const io::HttpQuery& query) try {
  const auto id = query.find("id");
  if (id == query.end()) throw UsageError("it needs ?id=ID");
  const auto before = query.find("before");
  const std::optional<Candidate> found =
      find_line(directory, id->second,
                before == query.end() ? std::nullopt : std::optional(io::LogPlace::parse(before->second)));
  if (!found) throw InputError("no line has that id");
  const std::optional<io::LoggedObservation> observation =
      io::find_observation(directory, found->observation);
  if (!observation) throw InputError("its observation is not in the logs");
  return {200, "image/png", io::plot_candidate(directory, *observation, *found)};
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
    const auto despite_rotation = [answer, directory](const io::HttpQuery& query) {
      constexpr int kMostTries = 10;
      for (int tries = 1;; ++tries) {
        try {
          return answer(directory, query);
        } catch (const io::LogRotated&) {
          if (tries == kMostTries) throw;
        }
      }
    };
    return io::HttpServer::Route{despite_rotation, true};
  };
  return {{"/", file("html", kPageHtml)},
          {"/page.css", file("css", kPageStyle)},
          {"/page.js", file("javascript", kPageScript)},
          {"/api/candidates",
           from_logs(std::bind_front(list_candidates, std::make_shared<io::Repeats>(directory)))},
          {"/api/observations", from_logs(list_observations)},
          {"/api/picture", from_logs(draw_picture)}};
}

}  // namespace beamsift::app
