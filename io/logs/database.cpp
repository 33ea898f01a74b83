#include "io/logs/database.hpp"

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
  throw DatabaseError(sqlite3_errmsg(connection_.get()), status == SQLITE_BUSY ? Cause::busy
                                                         : damaged             ? Cause::damaged
                                                                               : Cause::other);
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
  for (int place = 1; const Value& value : values) {
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      // A null pointer would bind NULL.
      require(
          sqlite3_bind_blob64(statement, place, text->empty() ? "" : text->data(), text->size(), nullptr));
    } else if (const auto* number = std::get_if<double>(&value)) {
      require(sqlite3_bind_double(statement, place, *number));
    } else {
      require(sqlite3_bind_int64(statement, place, std::get<Index>(value)));
    }
    ++place;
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

}  // namespace beamsift::io
