#pragma once

// Strict reading of YAML. Every mistake, an unknown or repeated key included, is refused with its place.

#include <yaml-cpp/yaml.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "config/config.hpp"

namespace beamsift::config {

// Returns the bytes of a file of settings. `what` names its kind in a message. Throws UsageError if the file
// is missing or too large, and std::system_error if reading fails for a cause that may pass.
std::string read_whole(const std::filesystem::path& file, Index most_mib, const char* what);

// A YAML value that knows its file, its line and its dotted key. Every call that cannot accept the value
// throws UsageError with all three.
class Node {
 public:
  using Reader = std::function<void(const Node&)>;

  // One key that a mapping may have, and what is done with its value. Whatever it points to must outlive it.
  struct Key {
    Key(std::string its_name, Reader reader) : name(std::move(its_name)), read(std::move(reader)) {}
    // The value goes into the member that a row of a field table points to.
    explicit Key(const Field& field);
    // The same, for a setting that is in no table. The parameters are as in Field.
    Key(const char* its_name, decltype(Field::member) member, Bounds bounds = {},
        std::optional<Index> none = {})
        : Key(Field{.name = its_name, .member = member, .bounds = bounds, .none = none}) {}

    std::string name;
    Reader read;
  };
  using Keys = std::vector<Key>;

  // Returns the top of the file. Throws UsageError if the file is missing or is not YAML, and
  // std::system_error if reading fails for a cause that may pass.
  static Node parse(const std::filesystem::path& file);

  [[noreturn]] void refuse(const std::string& why) const;

  // Reads a mapping, in the file's order. It may have only these keys, each at most once. An empty value
  // counts as an empty mapping.
  void keys(const Keys& allowed) const;
  // Returns which of these keys a mapping has. It must have exactly one of them.
  std::string one_key_of(const std::vector<std::string>& names) const;
  // The entries of a list. An empty value counts as an empty list.
  std::vector<Node> items() const;
  // The entries of a list that is not empty, or else this value alone.
  std::vector<Node> one_or_more() const;

  // Text that is not empty.
  std::string text() const;
  // A path, as expand_home() gives it.
  std::filesystem::path path() const;
  Address address() const;
  double number(Bounds bounds) const;
  Index integer(Bounds bounds) const;
  bool boolean() const;
  // Reads an amount of memory in MiB, and returns it in bytes, or 0 for `auto`.
  Index memory_bytes() const { return is("auto") ? 0 : integer({1, kDiskBounds.high}) * kMebibyte; }
  // The place in `words` of the value, which must be one of them.
  Index position_in(std::span<const char* const> words) const;

  bool is(const char* word) const { return value_.IsScalar() && value_.Scalar() == word; }
  bool is_scalar() const { return value_.IsScalar(); }
  bool is_empty() const { return value_.IsNull(); }

 private:
  Node(const YAML::Node& value, std::string file, int line, std::string key)
      : value_(value), file_(std::move(file)), line_(line), key_(std::move(key)) {}

  YAML::Node value_;
  std::string file_;
  int line_;
  std::string key_;
};

}  // namespace beamsift::config
