#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>

#include "io/logs/log_files.hpp"
#include "pipeline/core/range.hpp"
#include "pipeline/core/stream.hpp"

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

// How far the index has read one file of a log.
struct IndexedFile {
  Index number = 0;  // in the order that they were first read
  std::string log;
  std::uint64_t id = 0;
  Index bytes = 0;
  Index lines = 0;
  std::uint64_t last_line = 0;  // its digest
  bool rotated = false;         // nothing more will be added to it
  Index shared_bytes = 0;       // of `bytes`, those whose rows are in the folder's file, if that is only read
};

// The tables of a LogIndex, and where they are kept.
//
// The folder's writer keeps them in the folder's .index.sqlite. Everyone else only reads that file, and keeps
// the rows for what it lacks in a private one. So does the writer while it cannot write there. Each row has
// the `file` and `offset` of its line, by which no line is counted in both.
//
// One thread at a time uses it. Failures throw DatabaseError, and recover() must follow.
class IndexStore {
 public:
  IndexStore(const std::filesystem::path& directory, bool owner);

  // Takes up what the writer has saved since. Returns whether `files` have been replaced.
  bool refresh();
  // Starts again in a way that may avoid the fault, or throws it if there is none. `tries` counts from 0.
  void recover(const DatabaseError& error, int tries);
  // Makes the rows last, and shows them to others. If a reader is in the way they wait for the next call.
  void save();

  // The first two columns must be `file` and `offset`. Earlier lines' rows come first.
  void select(const char* sql, Database::Values values, const Database::Visit& visit);
  void change(const char* sql, Database::Values values);
  std::optional<std::string> recall(std::string_view key);

  // Adds the file if it is new.
  IndexedFile& file(std::string_view log, std::uint64_t id);
  void note_progress(const IndexedFile& file);
  // Removes its rows, so that it counts as unread.
  void forget(IndexedFile& file);

  std::map<Index, IndexedFile> files;  // by number

 private:
  // From best to worst.
  enum class Mode { writes_shared, reads_shared, private_file, private_memory };

  // Throws, and stays as it was, if it cannot.
  void open(Mode mode);
  void open_best(Mode first);
  void remove_shared();
  // Changes whenever the writer saves, or the file is replaced.
  std::pair<Index, std::uint64_t> shared_version(Database& shared) const;

  std::filesystem::path path_;
  Mode best_;
  Mode mode_ = Mode::private_memory;
  Instant tried_best_;
  std::unique_ptr<Database> written_;
  std::unique_ptr<Database> shared_;  // only in Mode::reads_shared
  std::pair<Index, std::uint64_t> shared_version_;
  bool replaced_ = false;
};

}  // namespace beamsift::io
