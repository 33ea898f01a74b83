#include "app/page/routes.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>

#include "app/commands/plot.hpp"
#include "app/page/long_answers.hpp"
#include "io/logs/repeats.hpp"
#include "io/plots/plots.hpp"
#include "io/results/emitters.hpp"
#include "io/results/labels.hpp"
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
  std::string sort;  // empty: the newest first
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
      } else if (filtered && key == "sort") {
        request.sort = text;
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

// `lines` are records as text. The places are those from which to ask for older and newer records.
io::HttpReply page_reply(std::string_view name, const std::vector<std::string>& lines,
                         const io::PageEnds& ends) {
  return {200, "application/json",
          fmt::format(R"({{"{}":[{}],"older":{},"newer":"{}"}})"
                      "\n",
                      name, fmt::join(lines, ","), ends.older ? '"' + ends.older->text() + '"' : "null",
                      ends.newer.text())};
}

const std::string& required_key(const io::HttpQuery& query, const std::string& key) {
  if (!query.contains(key)) throw UsageError(fmt::format("it needs ?{}={}", key, boost::to_upper_copy(key)));
  return query.at(key);
}

// The answers about one output folder. Any thread may use it.
class FolderAnswers {
 public:
  FolderAnswers(std::filesystem::path directory, PageOptions options)
      : directory_(std::move(directory)), options_(std::move(options)), repeats_(directory_) {
    options_.cadence.directory = directory_;
  }

  io::HttpReply list_candidates(const io::HttpQuery& query) {
    const PageRequest request = read_request(query, true);
    if (!request.sort.empty()) return rank_candidates(query, request);
    io::LateFields late(directory_, options_.catalogue);
    io::CandidateParser parser;
    std::vector<std::string> lines;
    const io::LogTail::Visit take = [&](const Candidate& candidate, std::string_view text) {
      if (repeats_.shows(candidate, request.filter)) lines.emplace_back(text);
    };
    const io::PageEnds ends =
        io::read_backwards(directory_, io::kCandidates, request.limits, [&](std::string_view text) {
          if (const Candidate* candidate = parser.parse(text)) late.pass_on(*candidate, text, take);
          return std::ssize(lines) < request.records;
        });
    return page_reply("candidates", lines, ends);
  }

  io::HttpReply list_observations(const io::HttpQuery& query) {
    const PageRequest request = read_request(query, false);
    std::vector<std::string> lines;
    const io::PageEnds ends =
        io::read_backwards(directory_, io::kObservations, request.limits, [&](std::string_view text) {
          if (io::Json::accept(text)) lines.emplace_back(text);
          return std::ssize(lines) < request.records;
        });
    return page_reply("observations", lines, ends);
  }

  io::HttpReply list_sources(const io::HttpQuery& query) {
    // A source's history is cut to its latest entries, as many as a chart can show apart.
    static constexpr Index kMostHistory = 500;
    const PageRequest request = read_request(query, true);
    return long_answers_.ask("sources", query, [this, request](const std::stop_token& stop) {
      io::LateFields late(directory_, options_.catalogue);
      std::vector<io::Json> found = io::find_emitters(directory_, request.filter, late, stop);
      const std::size_t count = found.size();
      found.resize(std::min<std::size_t>(count, request.records));
      for (io::Json& emitter : found) {
        io::Json& history = emitter.at("history");
        history.erase(history.begin(), history.end() - std::min(std::ssize(history), kMostHistory));
      }
      return io::HttpReply{200, "application/json", io::to_line({{"sources", found}, {"count", count}})};
    });
  }

  io::HttpReply draw_picture(const io::HttpQuery& query) {
    io::PlotView view;
    for (const auto& [key, text] : query) {
      if (find_field(io::fields_of(view), key) != nullptr) io::set_view(view, key, text);
    }
    const Candidate found = find(query);
    const std::optional<io::LoggedObservation> observation =
        io::find_observation(directory_, found.observation);
    if (!observation) throw InputError("its observation is not in the logs");
    return {200, "image/png", io::plot_candidate(directory_, *observation, found, view)};
  }

  io::HttpReply draw_cadence(const io::HttpQuery& query) {
    return long_answers_.ask("cadence", query, [this, tone = find(query)](const std::stop_token& /*stop*/) {
      return io::HttpReply{200, "image/png", plot_cadence_of(tone, options_.cadence)};
    });
  }

  io::HttpReply set_label(const io::HttpQuery& query) {
    io::add_label(directory_, required_key(query, "id"), required_key(query, "label"));
    return {.body = "labelled\n"};
  }

 private:
  // With `after`, a log that has not grown since gives no candidates, so that asking again costs nothing.
  io::HttpReply rank_candidates(const io::HttpQuery& query, const PageRequest& request) {
    if (request.limits.before) throw UsageError("before: it cannot be given with sort");
    const io::LogPlace end = io::end_of_log(directory_, io::kCandidates);
    if (request.limits.after && request.limits.after->text() == end.text())
      return page_reply("candidates", {}, {.newer = end});
    return long_answers_.ask("candidates", query, [this, request, end](const std::stop_token& stop) {
      io::LateFields late(directory_, options_.catalogue);
      std::vector<std::string> lines;
      const auto take = [&](const Candidate& /*candidate*/, std::string_view text) {
        lines.emplace_back(text);
      };
      io::for_each_ranked(directory_, {request.sort, request.records}, request.filter, late, take, stop);
      return page_reply("candidates", lines, {.newer = end});
    });
  }

  // Throws InputError if no candidate has the query's id.
  Candidate find(const io::HttpQuery& query) const {
    const auto before =
        query.contains("before") ? std::optional(io::LogPlace::parse(query.at("before"))) : std::nullopt;
    std::optional<Candidate> found = io::find_by_id(directory_, required_key(query, "id"), before);
    if (!found) throw InputError("no candidate has that id");
    return std::move(*found);
  }

  std::filesystem::path directory_;
  PageOptions options_;
  io::Repeats repeats_;
  LongAnswers long_answers_;  // last, since its threads use the rest
};

}  // namespace

io::HttpServer::Route json_route(const std::function<io::Json()>& make) {
  return {[make](const io::HttpQuery&) {
    return io::HttpReply{200, "application/json", io::to_line(make())};
  }};
}

io::HttpServer::Routes page_routes(const std::filesystem::path& directory, const PageOptions& options) {
  const auto answers = std::make_shared<FolderAnswers>(directory, options);
  const auto from_logs = [&](io::HttpReply (FolderAnswers::*answer)(const io::HttpQuery&)) {
    const auto ask = [answers, answer](const io::HttpQuery& query) {
      try {
        return io::despite_rotation([&] { return std::invoke(answer, answers, query); });
      } catch (const InputError& error) {
        return io::HttpReply{.status = 404, .body = std::string(error.what()) + '\n'};
      }
    };
    return io::HttpServer::Route{ask, true};
  };
  io::HttpServer::Routes routes{{"/api/candidates", from_logs(&FolderAnswers::list_candidates)},
                                {"/api/observations", from_logs(&FolderAnswers::list_observations)},
                                {"/api/sources", from_logs(&FolderAnswers::list_sources)},
                                {"/api/picture", from_logs(&FolderAnswers::draw_picture)},
                                {"/api/cadence", from_logs(&FolderAnswers::draw_cadence)},
                                {"/api/page", json_route([allowed = options.allow_labels] {
                                   return io::Json{{"allow_labels", allowed}};
                                 })}};
  if (options.allow_labels) (routes["/api/label"] = from_logs(&FolderAnswers::set_label)).changes = true;
  for (const auto& file : kPageFiles) {
    const std::string suffix = std::filesystem::path(file.first).extension().string().substr(1);
    const io::HttpReply reply{
        200, fmt::format("text/{}; charset=utf-8", suffix == "js" ? "javascript" : suffix), file.second};
    routes[suffix == "html" ? "/" : fmt::format("/{}", file.first)] = {
        [reply](const io::HttpQuery&) { return io::HttpReply(reply); }};
  }
  return routes;
}

}  // namespace beamsift::app
