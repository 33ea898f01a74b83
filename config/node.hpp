#pragma once

#include <yaml-cpp/yaml.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "config/config.hpp"

namespace beamsift::config {

// A YAML value that knows where it stands, so that each refusal names the file, the line and the key.
class Node {
 public:
  using Reader = std::function<void(const Node&)>;
  using Readers = std::vector<std::pair<std::string, Reader>>;

  // Throws UsageError for a wrong file, and std::system_error if reading it fails for a cause that may pass.
  static Node parse(const std::filesystem::path& file);

  [[noreturn]] void refuse(const std::string& why) const;

  // A mapping with only these keys, each at most once. An empty value is an empty mapping.
  void keys(const Readers& readers) const;
  // Which of these keys a mapping has. It must have one.
  std::string one_key_of(const std::vector<std::string>& names) const;
  std::vector<Node> items() const;
  // A list that is not empty, or a single value.
  std::vector<Node> one_or_more() const;

  std::string text() const;
  // As expand_home() gives it.
  std::filesystem::path path() const;
  double number(Bounds bounds) const;
  Index integer(Bounds bounds) const;
  bool boolean() const;
  bool is(const char* word) const { return value_.IsScalar() && value_.Scalar() == word; }
  bool is_auto() const { return is("auto"); }
  bool is_scalar() const { return value_.IsScalar(); }
  bool is_empty() const { return value_.IsNull(); }

  // The value's place in `names`, which are in the enumeration's order.
  template <class Enum>
  Enum choice(const std::vector<std::string>& names) const {
    return static_cast<Enum>(position_in(names));
  }

 private:
  Node(const YAML::Node& value, std::string file, int line, std::string key)
      : value_(value), file_(std::move(file)), line_(line), key_(std::move(key)) {}
  Index position_in(const std::vector<std::string>& names) const;

  YAML::Node value_;
  std::string file_;
  int line_;
  std::string key_;
};

inline Node::Reader into(double& setting, Bounds bounds) {
  return [&setting, bounds](const Node& value) { setting = value.number(bounds); };
}
inline Node::Reader into(Index& setting, Bounds bounds) {
  return [&setting, bounds](const Node& value) { setting = value.integer(bounds); };
}

}  // namespace beamsift::config
