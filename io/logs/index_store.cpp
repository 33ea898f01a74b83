#include "io/logs/index_store.hpp"

#include <spdlog/spdlog.h>
#include <sqlite3.h>

namespace beamsift::io {

Index Database::Row::integer(int column) const { return sqlite3_column_int64(statement, column); }

double Database::Row::number(int column) const { return sqlite3_column_double(statement, column); }

std::string_view Database::Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement, column))};
}

Database::Database(const std::string& name, bool writable, int patience_ms)
    : connection_(nullptr, sqlite3_close_v2) {
  sqlite3* opened = nullptr;
  const int flags = writable ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  const int status = sqlite3_open_v2(name.c_str(), &opened, flags, nullptr);
  connection_.reset(opened);
  require(status);
  sqlite3_busy_timeout(opened, patience_ms);
}

void Database::require(int status) const {
  using Cause = DatabaseError::Cause;
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  const bool damaged = status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR;
  const Cause cause = status == SQLITE_BUSY ? Cause::busy : damaged ? Cause::damaged : Cause::other;
  throw DatabaseError(sqlite3_errmsg(connection_.get()), cause);
}

void Database::run_script(const char* sql) {
  require(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

void Database::run(const char* sql, Values values, const Visit& visit) {
  auto& kept = prepared_.try_emplace(sql, nullptr, sqlite3_finalize).first->second;
  if (!kept) {
    sqlite3_stmt* made = nullptr;
    require(sqlite3_prepare_v2(connection_.get(), sql, -1, &made, nullptr));
    kept.reset(made);
  }
  sqlite3_stmt* statement = kept.get();
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> reset_at_exit(statement, sqlite3_reset);
  for (int parameter = 1; const Value& value : values) {
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      // A null pointer would bind NULL.
      require(sqlite3_bind_blob64(statement, parameter, text->empty() ? "" : text->data(), text->size(),
                                  nullptr));
    } else if (const auto* number = std::get_if<double>(&value)) {
      require(sqlite3_bind_double(statement, parameter, *number));
    } else {
      require(sqlite3_bind_int64(statement, parameter, std::get<Index>(value)));
    }
    ++parameter;
  }
  int status = SQLITE_OK;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    if (visit) visit(Row{statement});
  }
  require(status);
}

Index Database::integer(const char* sql) {
  Index value = 0;
  run(sql, {}, [&](const Row& row) { value = row.integer(0); });
  return value;
}

bool Database::in_transaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }

// SQLite keeps its default rollback journal. A write-ahead log would need memory shared between all who open
// the file, which rules out NFS and readers who may not write.
constexpr const char* kIndexSchema = R"(
  BEGIN;
  CREATE TABLE files(number INTEGER PRIMARY KEY, log, id, bytes, lines, last_line, rotated);
  CREATE TABLE records(file, offset, observation, text);
  CREATE INDEX records_of ON records(observation);
  CREATE TABLE keys(key, observation, file, offset, start_mjd,
                    PRIMARY KEY(key, observation, file, offset)) WITHOUT ROWID;
  CREATE TABLE stretches(observation, file, offset, until, lines,
                         PRIMARY KEY(observation, file, offset)) WITHOUT ROWID;
  CREATE TABLE members(id PRIMARY KEY, file, offset) WITHOUT ROWID;
  CREATE TABLE cache(key PRIMARY KEY, value) WITHOUT ROWID;
  PRAGMA user_version = 1;
  COMMIT;
)";
constexpr Index kIndexVersion = 1;

// How long each waits for a lock. The writer holds up a search while it waits, whereas a reader that gives up
// must read all the logs. Both values are judgements, not measurements.
constexpr int kWriterPatienceMs = 200;
constexpr int kReaderPatienceMs = 5000;
// How often a store that has fallen back to a worse mode tries the best one again. A judgement.
constexpr double kRetryBestS = 60;
// With less free space than this, the shared file is not opened, so that the logs get the rest. A judgement.
constexpr std::uintmax_t kLeastFreeBytes = 16 * kMebibyte;

IndexStore::IndexStore(const std::filesystem::path& directory, bool owner)
    : path_(std::filesystem::absolute(directory) / ".index.sqlite"),
      best_(owner ? Mode::writes_shared : Mode::reads_shared) {
  open_best(best_);
}

std::pair<Index, std::uint64_t> IndexStore::shared_version(Database& shared) const {
  struct stat named {};
  stat(path_.c_str(), &named);
  return {shared.integer("PRAGMA data_version"), named.st_ino};
}

void IndexStore::open(Mode mode) {
  using Cause = DatabaseError::Cause;
  std::unique_ptr<Database> shared;
  std::pair<Index, std::uint64_t> version;
  if (mode == Mode::reads_shared) {
    shared = std::make_unique<Database>(path_, false, kReaderPatienceMs);
    version = shared_version(*shared);
  }
  const bool writes = mode == Mode::writes_shared;
  if (std::error_code unknown;
      writes && std::filesystem::space(path_.parent_path(), unknown).available < kLeastFreeBytes)
    throw DatabaseError("the disk is nearly full", Cause::other);
  auto written = std::make_unique<Database>(writes                         ? path_.string()
                                            : mode == Mode::private_memory ? ":memory:"
                                                                           : "",
                                            true, kWriterPatienceMs);
  if (written->integer("PRAGMA user_version") == 0) written->run_script(kIndexSchema);
  Database& source = shared ? *shared : *written;
  if (source.integer("PRAGMA user_version") != kIndexVersion)
    throw DatabaseError("another version wrote it", Cause::damaged);

  std::map<Index, IndexedFile> found;
  source.run("SELECT * FROM files", {}, [&](const Database::Row& row) {
    found[row.integer(0)] = {.number = row.integer(0),
                             .log = std::string(row.text(1)),
                             .id = static_cast<std::uint64_t>(row.integer(2)),
                             .bytes = row.integer(3),
                             .lines = row.integer(4),
                             .last_line = static_cast<std::uint64_t>(row.integer(5)),
                             .rotated = row.integer(6) != 0,
                             .shared_bytes = shared ? row.integer(3) : 0};
  });
  files = std::move(found);
  written_ = std::move(written);
  shared_ = std::move(shared);
  shared_version_ = version;
  mode_ = mode;
  replaced_ = true;
}

void IndexStore::remove_shared() {
  std::error_code stays;
  for (const char* suffix : {"-journal", ""}) std::filesystem::remove(path_.string() + suffix, stays);
}

void IndexStore::open_best(Mode first) {
  written_.reset();
  shared_.reset();
  tried_best_ = time_now();
  bool removed = false;
  for (Mode mode = first;;) {
    try {
      return open(mode);
    } catch (const DatabaseError& error) {
      if (mode == Mode::private_memory) throw;
      if (mode == Mode::writes_shared) {
        const bool damaged = error.cause == DatabaseError::Cause::damaged && !std::exchange(removed, true);
        spdlog::warn("{}: {}; {}", path_.string(), error.what(),
                     damaged ? "making it anew from the logs" : "using a temporary index for now");
        if (damaged) {
          remove_shared();
          continue;
        }
      }
      mode = static_cast<Mode>(static_cast<int>(mode) + 1);
    }
  }
}

bool IndexStore::refresh() {
  if (!written_ || (shared_ && shared_version(*shared_) != shared_version_)) open_best(best_);
  if (mode_ != best_ && seconds_between(tried_best_, time_now()) > kRetryBestS) {
    tried_best_ = time_now();
    try {
      open(best_);
    } catch (const DatabaseError& error) {
      spdlog::debug("{}: {}", path_.string(), error.what());
    }
  }
  return std::exchange(replaced_, false);
}

void IndexStore::recover(const DatabaseError& error, int tries) {
  if (mode_ == Mode::private_memory) throw std::runtime_error(path_.string() + ": " + error.what());
  if (mode_ == Mode::writes_shared) {
    spdlog::warn("{}: {}; reading the logs again", path_.string(), error.what());
    written_.reset();
    if (error.cause == DatabaseError::Cause::damaged) remove_shared();
  }
  open_best(tries == 0 ? mode_ : static_cast<Mode>(static_cast<int>(mode_) + 1));
}

void IndexStore::save() try {
  if (written_->in_transaction()) written_->run("COMMIT");
} catch (const DatabaseError& error) {
  if (error.cause != DatabaseError::Cause::busy) throw;
}

void IndexStore::select(const char* sql, Database::Values values, const Database::Visit& visit) {
  if (shared_) {
    shared_->run(sql, values, [&](const Database::Row& row) {
      const auto own = files.find(row.integer(0));
      if (own != files.end() && row.integer(1) < own->second.shared_bytes) visit(row);
    });
  }
  written_->run(sql, values, visit);
}

void IndexStore::change(const char* sql, Database::Values values) {
  if (!written_->in_transaction()) written_->run("BEGIN");
  written_->run(sql, values);
}

std::optional<std::string> IndexStore::recall(std::string_view key) {
  std::optional<std::string> value;
  for (Database* database : {shared_.get(), written_.get()}) {
    if (database == nullptr) continue;
    database->run("SELECT value FROM cache WHERE key = ?", {key},
                  [&](const Database::Row& row) { value = row.text(0); });
  }
  return value;
}

IndexedFile& IndexStore::file(std::string_view log, std::uint64_t id) {
  for (auto known = files.rbegin(); known != files.rend(); ++known) {
    if (known->second.id == id && known->second.log == log) return known->second;
  }
  // One log has the odd numbers and the other the even ones, so that the writer and its readers give a new
  // file the same number, whichever log they read first.
  Index number = log == kCandidates ? 1 : 2;
  while (files.contains(number)) number += 2;
  return files[number] = {.number = number, .log = std::string(log), .id = id};
}

void IndexStore::note_progress(const IndexedFile& file) {
  change("REPLACE INTO files VALUES(?, ?, ?, ?, ?, ?, ?)",
         {file.number, file.log, static_cast<Index>(file.id), file.bytes, file.lines,
          static_cast<Index>(file.last_line), Index{file.rotated ? 1 : 0}});
}

void IndexStore::forget(IndexedFile& file) {
  for (const char* sql : {"DELETE FROM records WHERE file = ?", "DELETE FROM keys WHERE file = ?",
                          "DELETE FROM stretches WHERE file = ?", "DELETE FROM members WHERE file = ?"})
    change(sql, {file.number});
  note_progress(file = {.number = file.number, .log = file.log, .id = file.id});
}

}  // namespace beamsift::io
