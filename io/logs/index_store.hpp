#pragma once

// The SQLite storage behind LogIndex: a thin wrapper of the library, and the index's tables.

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

// `busy` means that another process holds a lock. `damaged` means that the file should be made anew.
struct DatabaseError : std::runtime_error {
  enum class Cause { busy, damaged, other };
  DatabaseError(const std::string& text, Cause why) : std::runtime_error(text), cause(why) {}

  Cause cause;
};

// An open SQLite file. Every failure throws DatabaseError. One thread at a time may use it.
class Database {
 public:
  using Value = std::variant<Index, double, std::string_view>;
  using Values = std::initializer_list<Value>;

  // One row of a result. The row and its texts are valid only during the visit.
  struct Row {
    Index integer(int column) const;
    double number(int column) const;
    std::string_view text(int column) const;

    sqlite3_stmt* statement;
  };
  using Visit = std::function<void(const Row&)>;

  // An empty `name` gives a private file that is deleted when it is closed. A call waits up to `patience_ms`
  // for another process's lock.
  Database(const std::string& name, bool writable, int patience_ms);

  // Runs several statements that take no values.
  void run_script(const char* sql);
  // Runs one statement, and visits the rows of its result. The statement is kept prepared under the address
  // of `sql`, which must therefore be a literal.
  void run(const char* sql, Values values = {}, const Visit& visit = {});
  // Runs a query, and returns the first column of its last row, or 0 if it has no row.
  Index integer(const char* sql);
  bool in_transaction() const;

 private:
  void require(int status) const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> prepared_;
};

// How far the index has read one file of a log.
struct IndexedFile {
  Index number = 0;  // rises in the order in which the log's files were first read
  std::string log;
  std::uint64_t id = 0;         // LogFile::id
  Index bytes = 0;              // that have been read
  Index lines = 0;              // that have been read; counted only for the observations' log
  std::uint64_t last_line = 0;  // the digest of the last line that was read
  bool rotated = false;         // nothing more will be added to the file
  Index shared_bytes = 0;       // for a reader: how many of `bytes` the writer's index covers
};

// The tables of a LogIndex, and the files that they are kept in.
//
// The folder's writer keeps the tables in the folder's .index.sqlite, the shared file. Every other process
// only reads that file, and keeps the rows that it lacks in a private file. The writer does the same while it
// cannot write the shared file. Each row has the `file` and `offset` of its line in the log, by which no line
// is counted in both files.
//
// One thread at a time may use it. Failures throw DatabaseError, after which recover() must be called.
class IndexStore {
 public:
  // `owner` is true only for the folder's writer.
  IndexStore(const std::filesystem::path& directory, bool owner);

  // Takes up what the writer has saved since the last call. Returns whether `files` has been replaced.
  bool refresh();
  // Opens the tables again in a way that may avoid the error, or throws std::runtime_error if no way is left.
  // `tries` counts the earlier recoveries for the same piece of work.
  void recover(const DatabaseError& error, int tries);
  // Commits the changes, which shows them to other processes. If a reader is in the way, the changes wait for
  // the next call.
  void save();

  // Runs a query on the shared rows and then on the private ones, which come from later lines. The query's
  // first two columns must be `file` and `offset`.
  void select(const char* sql, Database::Values values, const Database::Visit& visit);
  // Runs a statement that writes. Its effect lasts only after save().
  void change(const char* sql, Database::Values values);
  // Looks a key up in the table `cache`. A private value hides a shared one.
  std::optional<std::string> recall(std::string_view key);

  // Returns the entry in `files` for that file of that log, and adds the entry if it is new.
  IndexedFile& file(std::string_view log, std::uint64_t id);
  // Writes the entry to the tables.
  void note_progress(const IndexedFile& file);
  // Removes the rows that came from the file, so that it counts as unread.
  void forget(IndexedFile& file);

  std::map<Index, IndexedFile> files;  // by number

 private:
  // Where the rows are written, from best to worst.
  enum class Mode { writes_shared, reads_shared, private_file, private_memory };

  // If the tables cannot be opened in that mode, this throws and changes nothing.
  void open(Mode mode);
  // Tries `first`, and then each worse mode.
  void open_best(Mode first);
  void remove_shared();
  // Returns a value that changes whenever the writer saves or the shared file is replaced.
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
