#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>

#include "pipeline/core/range.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace beamsift::io {

struct DatabaseError : std::runtime_error {
  enum class Cause { busy, damaged, other };
  DatabaseError(const std::string& text, Cause why) : std::runtime_error(text), cause(why) {}

  Cause cause;
};

// An SQLite file. Failures throw DatabaseError. One thread at a time uses it.
class Database {
 public:
  using Value = std::variant<Index, double, std::string_view>;
  using Values = std::initializer_list<Value>;

  // Good during the visit.
  struct Row {
    Index integer(int column) const;
    double number(int column) const;
    std::string_view text(int column) const;

    sqlite3_stmt* statement;
  };
  using Visit = std::function<void(const Row&)>;

  // An empty `name` is a private file that goes when it is closed. It waits that long for others' locks.
  Database(const std::string& name, bool writable, int patience_ms);

  // Several statements, with no values.
  void run_script(const char* sql);
  // One statement, which is kept prepared. `sql` must be a literal.
  void run(const char* sql, Values values = {}, const Visit& visit = {});
  // The first column of its last row, or 0.
  Index integer(const char* sql);
  bool in_transaction() const;

 private:
  void require(int status) const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> prepared_;
};

}  // namespace beamsift::io
