#pragma once

// Reads the parts of a FITS file that PSRFITS uses. io/formats/psrfits_layout.hpp says what they mean.

#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>

#include "io/file.hpp"
#include "io/formats/library_process.hpp"

namespace beamsift::io {

// A FITS file's primary header and its SUBINT table. The library process parses the headers once, and the
// table's rows are then read straight from the file. Rows and elements count from 0. Several threads may use
// it at once.
class FitsFile {
 public:
  // The keys of one header.
  class Keys {
   public:
    explicit Keys(Message keys) : keys_(std::move(keys)) {}
    // Empty if the key is absent, or is a placeholder such as '*'.
    std::optional<double> number(const char* key) const;
    // An empty string if the key is absent.
    std::string text(const char* key) const;

   private:
    Message keys_;
  };

  // Where a column lies within each row of the table, and what it holds.
  struct Column {
    char type = 'B';  // the FITS letter: B, I or J for 8-, 16- or 32-bit integers, E or D for floats
    Index offset_bytes = 0;
    Index bytes = 0;
    // A value is `zero` + `scale` x the stored number.
    double scale = 1;
    double zero = 0;

    Index element_bytes() const { return type == 'B' ? 1 : type == 'I' ? 2 : type == 'D' ? 8 : 4; }
    Index elements() const { return bytes / element_bytes(); }
  };

  // Throws InputError with the cause, or std::system_error if the file cannot be opened.
  explicit FitsFile(const std::filesystem::path& path);

  Keys primary() const { return Keys(description_.at("primary")); }
  // The header of the SUBINT table. Throws InputError if the file has no such table. The methods below need
  // one.
  Keys table() const;

  // Finds a column by its name in capitals.
  std::optional<Column> column(const char* name) const;
  // The header's NAXIS2.
  Index claimed_rows() const { return claimed_rows_; }
  // The rows that the file really holds. They are fewer than claimed if it was cut short, and more if its
  // writer stopped before it could update the count.
  Index whole_rows() const { return whole_rows_; }

  // Reads a row's elements from `first` on, with the column's scale and zero applied. Returns false if the
  // file cannot be read there. The caller keeps within the column.
  [[nodiscard]] bool read(const Column& column, Index row, Index first, std::span<double> values) const;
  // The same for raw bytes, from byte `first` of the column.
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
