#pragma once

#include <fitsio.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/data/range.hpp"

namespace beamsift::io {

// A FITS file through CFITSIO, at its primary header until open_table(). For one thread at a time.
// Rows and elements count from 0. Failures to open throw InputError with the cause.
class FitsFile {
 public:
  struct Column {
    int number = 0;
    Index elements = 0;
    Index offset_bytes = 0;
    Index bytes = 0;
  };

  explicit FitsFile(const std::filesystem::path& path);

  void open_table(std::string name);

  // Empty if the key is absent, or is a placeholder such as '*'.
  std::optional<double> number(const char* key) const;
  std::string text(const char* key) const;

  std::optional<Column> column(std::string name) const;
  Index claimed_rows() const;
  // Fewer than claimed if the file is cut short.
  Index whole_rows() const;

  [[nodiscard]] bool read(const Column& column, Index row, Index first, std::span<double> values) const;
  [[nodiscard]] bool read_bytes(const Column& column, Index row, Index first,
                                std::span<unsigned char> bytes) const;

 private:
  struct Close {
    void operator()(fitsfile* file) const;
  };
  std::unique_ptr<fitsfile, Close> file_;
  Index file_bytes_;
};

}  // namespace beamsift::io
