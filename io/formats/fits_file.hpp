#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>

#include "io/file.hpp"
#include "io/formats/library_process.hpp"

namespace beamsift::io {

// A FITS file's primary header and its SUBINT table. Rows and elements count from 0. Safe from any thread.
class FitsFile {
 public:
  // The keys of one header.
  class Keys {
   public:
    explicit Keys(Message keys) : keys_(std::move(keys)) {}
    // Empty if the key is absent, or is a placeholder such as '*'.
    std::optional<double> number(const char* key) const;
    std::string text(const char* key) const;

   private:
    Message keys_;
  };

  struct Column {
    char type = 'B';  // FITS's letter: B, I, J, E or D
    Index offset_bytes = 0;
    Index bytes = 0;
    // A value is `zero` + `scale` x what is stored.
    double scale = 1;
    double zero = 0;

    Index element_bytes() const { return type == 'B' ? 1 : type == 'I' ? 2 : type == 'D' ? 8 : 4; }
    Index elements() const { return bytes / element_bytes(); }
  };

  // Throws InputError with the cause.
  explicit FitsFile(const std::filesystem::path& path);

  Keys primary() const { return Keys(description_.at("primary")); }
  // Throws InputError if it has no such table. What follows needs one.
  Keys table() const;

  std::optional<Column> column(const char* name) const;
  Index claimed_rows() const { return claimed_rows_; }
  // Fewer than claimed if the file is cut short, and more if its writer stopped before it could count them.
  Index whole_rows() const { return whole_rows_; }

  [[nodiscard]] bool read(const Column& column, Index row, Index first, std::span<double> values) const;
  [[nodiscard]] bool read_bytes(const Column& column, Index row, Index first,
                                std::span<std::byte> bytes) const;

 private:
  Index count_rows() const;

  File file_;
  Message description_;
  Index start_;
  Index row_bytes_;
  Index claimed_rows_;
  Index whole_rows_;
};

}  // namespace beamsift::io
