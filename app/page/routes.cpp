#include "app/page/routes.hpp"

#include <fmt/format.h>

#include <charconv>

#include "io/logs/candidate_filter.hpp"
#include "io/logs/field_records.hpp"
#include "io/logs/log_index.hpp"
#include "io/logs/log_reader.hpp"
#include "io/logs/repeats.hpp"
#include "io/plots/plots.hpp"
#include "page_files.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

// One answer reads at most this much of a log, since a filter that few candidates pass would otherwise read
// all of it. Like the most records in an answer, it is a judgement that bounds the work of one request.
constexpr Index kMostPageBytes = 64 * kMebibyte;
constexpr Index kMostPageRecords = 1000;

// What a query asks of a log.
struct PageRequest {
  io::PageLimits limits{.most_bytes = kMostPageBytes};
  Index records = 100;
  CandidateFilter filter;
};

// Throws UsageError for a wrong key or value. The keys of a filter are allowed only if `filtered`.
PageRequest read_request(const io::HttpQuery& query, bool filtered) {
  PageRequest request;
  for (const auto& [key, text] : query) {
    try {
      if (key == "before" || key == "after") {
        (key == "before" ? request.limits.before : request.limits.after) = io::LogPlace::parse(text);
      } else if (key == "limit") {
        const char* end = text.data() + text.size();
        Index& count = request.records = 0;
        if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > kMostPageRecords)
          throw UsageError(fmt::format("'{}' is not a number from 1 to {}", text, kMostPageRecords));
      } else if (filtered) {
        request.filter.set(key, text);
      } else {
        throw UsageError("there is no such key");
      }
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: {}", key, error.what()));
    }
  }
  return request;
}

// Answers with the newest records of a log that are `wanted`, and the places from which to ask for older and
// newer records. Each record is passed on as the line of text that the log has.
io::HttpReply page_of(const std::filesystem::path& directory, std::string_view log,
                      const PageRequest& request, const std::function<bool(std::string_view)>& wanted) {
  std::vector<std::string> lines;
  const io::PageEnds ends = io::read_backwards(directory, log, request.limits, [&](std::string_view line) {
    if (wanted(line)) lines.emplace_back(line);
    return std::ssize(lines) < request.records;
  });
  return {200, "application/json",
          fmt::format(R"({{"{}":[{}],"older":{},"newer":"{}"}})"
                      "\n",
                      log.substr(0, log.find('.')), fmt::join(lines, ","),
                      ends.older ? '"' + ends.older->text() + '"' : "null", ends.newer.text())};
}

io::HttpReply list_candidates(const std::shared_ptr<io::Repeats>& repeats,
                              const std::filesystem::path& directory, const io::HttpQuery& query) {
  const PageRequest request = read_request(query, true);
  io::CandidateParser parser;
  return page_of(directory, io::kCandidates, request, [&](std::string_view text) {
    const Candidate* candidate = parser.parse(text);
    return candidate != nullptr && repeats->shows(*candidate, request.filter);
  });
}

io::HttpReply list_observations(const std::filesystem::path& directory, const io::HttpQuery& query) {
  return page_of(directory, io::kObservations, read_request(query, false),
                 [](std::string_view text) { return io::Json::accept(text); });
}

// The candidate is most likely just before the place in the log that the page gives, or among the newest. So
// this reads backwards from there, and only then asks the log's index.
std::optional<Candidate> find_by_id(const std::filesystem::path& directory, const std::string& id,
                                    const std::optional<io::LogPlace>& before) {
  io::CandidateParser parser;
  std::optional<Candidate> found;
  const auto look_at = [&](std::string_view text) {
    const Candidate* candidate = text.find(id) != std::string_view::npos ? parser.parse(text) : nullptr;
    if (candidate != nullptr && candidate->id == id) found = *candidate;
    return !found;
  };
  io::read_backwards(directory, io::kCandidates, {.before = before, .most_bytes = kMostPageBytes}, look_at);
  if (!found)
    look_at(io::LogIndex::for_reading(directory)->find_candidate(io::observation_in_id(id), id).value_or(""));
  return found;
}

io::HttpReply draw_picture(const std::filesystem::path& directory, const io::HttpQuery& query) try {
  const auto id = query.find("id");
  if (id == query.end()) throw UsageError("it needs ?id=ID");
  const auto before = query.find("before");
  const std::optional<Candidate> found =
      find_by_id(directory, id->second,
                 before == query.end() ? std::nullopt : std::optional(io::LogPlace::parse(before->second)));
  if (!found) throw InputError("no candidate has that id");
  const std::optional<io::LoggedObservation> observation =
      io::find_observation(directory, found->observation);
  if (!observation) throw InputError("its observation is not in the logs");
  return {200, "image/png", io::plot_candidate(directory, *observation, *found)};
} catch (const InputError& error) {
  return {.status = 404, .body = std::string(error.what()) + '\n'};
}

}  // namespace

io::HttpServer::Route json_route(const std::function<io::Json()>& make) {
  return {[make](const io::HttpQuery&) {
    return io::HttpReply{200, "application/json", io::to_line(make())};
  }};
}

io::HttpServer::Routes page_routes(const std::filesystem::path& directory) {
  const auto file = [](const char* type, const char* text) {
    return io::HttpServer::Route{[=](const io::HttpQuery&) {
      return io::HttpReply{200, fmt::format("text/{}; charset=utf-8", type), text};
    }};
  };
  const auto from_logs = [&](auto answer) {
    const auto despite_rotation = [answer, directory](const io::HttpQuery& query) {
      // A log that is rotated while it is being read is read again. The limit only keeps the loop finite.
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
