#include "io/logs/candidate_parser.hpp"

#include <simdjson.h>
#include <map>
#include <unordered_map>

#include "pipeline/graph/search_kind.hpp"

namespace beamsift::io {
namespace {

// Sets a member from its value in the log. Throws simdjson_error for a value of another type.
struct FromLog {
  simdjson::dom::element value;

  template <class T>
  void operator()(T* member) const {
    if constexpr (std::is_arithmetic_v<T>) *member = static_cast<T>(value);
  }
  template <class T>
  void operator()(std::optional<T>* member) const {
    *member = static_cast<T>(value);
  }
  void operator()(std::string* text) const { *text = std::string_view(value); }
  void operator()(Bounds* ends) const {
    *ends = {static_cast<double>(value.at(0)), static_cast<double>(value.at(1))};
  }
  void operator()(const Choice& choice) const {
    if (!choice.choose(value)) throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE);
  }
  void operator()(std::vector<BeamSnr>* beams) const {
    for (const simdjson::dom::element beam : simdjson::dom::array(value))
      beams->push_back({static_cast<Index>(beam["beam"]), static_cast<double>(beam["snr"])});
  }
};

// Gives a member the value that stands for null, and keeps its memory for the next line.
void clear(const Field& field) {
  std::visit(
      [&]<class Member>(Member member) {
        if constexpr (std::is_same_v<Member, double*>)
          *member = NAN;
        else if constexpr (std::is_same_v<Member, Index*>)
          *member = field.none.value_or(0);
        else if constexpr (std::is_same_v<Member, Bounds*>)
          *member = {NAN, NAN};
        else if constexpr (requires { member->clear(); })
          member->clear();
        else if constexpr (requires { member->reset(); })
          member->reset();
      },
      field.member);
}

}  // namespace

struct CandidateParser::State {
  // The candidate that lines of one kind are read into, with its table.
  struct KindReader {
    explicit KindReader(const SearchKind* kind) : candidate{.kind = kind}, fields(fields_of(candidate)) {
      for (const Field& field : fields) by_name[field.name] = &field;
    }

    Candidate candidate;
    Fields fields;
    std::unordered_map<std::string_view, const Field*> by_name;
  };

  simdjson::dom::parser parser;
  std::map<const SearchKind*, KindReader> readers;
};

CandidateParser::CandidateParser() : state_(std::make_unique<State>()) {}
CandidateParser::~CandidateParser() = default;

const Candidate* CandidateParser::parse(std::string_view text) try {
  const simdjson::dom::object record = state_->parser.parse(text.data(), text.size());
  const SearchKind* kind = find_search_kind(record["kind"]);
  if (kind == nullptr || !record["verdict"].is_string()) return nullptr;
  State::KindReader& reader = state_->readers.try_emplace(kind, kind).first->second;
  std::ranges::for_each(reader.fields, clear);
  Index lacking = std::ranges::count(reader.fields, true, &Field::required);
  for (const simdjson::dom::key_value_pair entry : record) {
    const auto field = reader.by_name.find(entry.key);
    if (field == reader.by_name.end() || entry.value.is_null()) continue;
    std::visit(FromLog{entry.value}, field->second->member);
    lacking -= field->second->required ? 1 : 0;
  }
  reader.candidate.reason_code = reason_code_of(reader.candidate.reason);
  return lacking > 0 || reader.candidate.id.empty() ? nullptr : &reader.candidate;
} catch (const simdjson::simdjson_error&) {
  return nullptr;
}

}  // namespace beamsift::io
