#pragma once

// Field tables. A struct that users set, or that the logs hold, has one function that lists its members by
// name. The configuration file, the flags, the logs, the CSV and an observation's id are all made from those
// tables, so a new setting or a new log field is one row in one table, and the code that uses it.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

class SearchKind;

// The values that a number may take. Both ends are included.
struct Bounds {
  double low = 0;
  double high = 0;

  constexpr bool hold(double value) const { return value >= low && value <= high; }
};

// A direction on the sky, J2000.
struct SkyPosition {
  double ra_deg = 0;
  double dec_deg = 0;
};

// A signal's S/N in one beam.
struct BeamSnr {
  Index beam = 0;
  double snr = 0;
};

// Points to a member that is an enumeration, and gives the word that users write for each of its values.
struct Choice {
  template <class Enum>
  Choice(Enum* value, std::span<const char* const> words_in_order)
      : place(reinterpret_cast<unsigned char*>(value)), words(words_in_order) {
    static_assert(sizeof(Enum) == 1, "declare it with std::uint8_t");
  }

  const char* word() const { return words[*place]; }
  // Returns false, and changes nothing, if it has no such word.
  bool choose(std::string_view word) const;

  unsigned char* place;
  std::span<const char* const> words;
};

// Whether a setting is part of an observation's id and of its record. Ids are stored, so a search must keep
// its id in every release.
enum class InId {
  unless_default,  // for every new setting: searches that do not use it keep their ids
  always,          // for the settings of release 0.1, in the order of their table
  never,           // for the name of a file whose content enters the id; the record has it if it is set
};

// One row of a table. The members that every row has come first; write the rest by name.
struct Field {
  const char* name;  // in the configuration file and in the logs
  std::variant<double*, Index*, bool*, std::string*, std::optional<double>*, std::optional<Index>*,
               std::optional<bool>*, Choice, Bounds*, std::vector<SkyPosition>*, std::vector<BeamSnr>*,
               std::vector<Range>*, const SearchKind**>
      member;
  const char* unit = "";
  Bounds bounds;  // of what users may set
  const char* help = "";
  // The number that stands for "none" in the member. It is `auto` in a configuration file, and null in the
  // logs.
  std::optional<Index> none;

  // These are for settings.
  InId in_id = InId::unless_default;
  const char* flag = nullptr;   // on the command line, if it has one
  bool chooses_search = false;  // a user who sets it asks for this kind of search

  // These are for candidates.
  double steps_per_unit = 0;  // it is logged rounded to a whole number of steps; 0 keeps every digit
  bool required = false;      // a logged candidate without it is damaged. Leave it false for a new field
  bool from_start = false;    // it is a time, counted from the start of the observation
  bool in_csv = true;

  // The member, if it is of that type, or else null.
  template <class T>
  T* as() const {
    return std::holds_alternative<T*>(member) ? std::get<T*>(member) : nullptr;
  }
  // A setting's value, as it enters an id.
  std::string text() const;
};

// A table. Its rows point into the one object that it was made for, which must outlive it and stay in place.
using Fields = std::vector<Field>;

// The row of that name, or null.
const Field* find_field(const Fields& fields, std::string_view name);

}  // namespace beamsift
