#include "io/formats/fits_file.hpp"

#include <fmt/core.h>

#include <cmath>

#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

void require(int status, const std::string& failure) {
  if (status == 0) return;
  char cause[FLEN_STATUS];
  fits_get_errstatus(status, cause);
  throw InputError(fmt::format("{} ({})", failure, cause));
}

}  // namespace

void FitsFile::Close::operator()(fitsfile* file) const {
  int status = 0;
  fits_close_file(file, &status);
}

FitsFile::FitsFile(const std::filesystem::path& path)
    : file_bytes_(static_cast<Index>(std::filesystem::file_size(path))) {
  // Other ways of opening would read brackets and prefixes in the name as commands.
  fitsfile* file = nullptr;
  int status = 0;
  fits_open_diskfile(&file, std::filesystem::absolute(path).c_str(), READONLY, &status);
  require(status, "its FITS header is damaged");
  file_.reset(file);
}

void FitsFile::open_table(std::string name) {
  int status = 0;
  fits_movnam_hdu(file_.get(), BINARY_TBL, name.data(), 0, &status);
  require(status, fmt::format("it has no {} table", name));
}

std::optional<double> FitsFile::number(const char* key) const {
  double value = 0;
  int status = 0;
  fits_read_key(file_.get(), TDOUBLE, key, &value, nullptr, &status);
  return status == 0 && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::string FitsFile::text(const char* key) const {
  char value[FLEN_VALUE] = {};
  int status = 0;
  fits_read_key(file_.get(), TSTRING, key, value, nullptr, &status);
  return status == 0 ? value : "";
}

std::optional<FitsFile::Column> FitsFile::column(std::string name) const {
  int number = 0;
  int status = 0;
  if (fits_get_colnum(file_.get(), CASEINSEN, name.data(), &number, &status) != 0) return std::nullopt;
  const FITSfile& table = *file_->Fptr;
  const tcolumn& found = table.tableptr[number - 1];
  const Index end = number < table.tfield ? table.tableptr[number].tbcol : table.rowlength;
  return Column{number, found.trepeat, found.tbcol, end - found.tbcol};
}

Index FitsFile::claimed_rows() const { return file_->Fptr->numrows; }

Index FitsFile::whole_rows() const {
  // CFITSIO reads whole records, so a row in the part of one is out of its reach.
  constexpr Index kRecordBytes = 2880;
  const Index bytes = file_bytes_ / kRecordBytes * kRecordBytes - file_->Fptr->datastart;
  return std::clamp<Index>(bytes / std::max<Index>(1, file_->Fptr->rowlength), 0, claimed_rows());
}

bool FitsFile::read(const Column& column, Index row, Index first, std::span<double> values) const {
  int status = 0;
  return fits_read_col(file_.get(), TDOUBLE, column.number, row + 1, first + 1, std::ssize(values), nullptr,
                       values.data(), nullptr, &status) == 0;
}

bool FitsFile::read_bytes(const Column& column, Index row, Index first,
                          std::span<unsigned char> bytes) const {
  int status = 0;
  return fits_read_tblbytes(file_.get(), row + 1, column.offset_bytes + first + 1, std::ssize(bytes),
                            bytes.data(), &status) == 0;
}

}  // namespace beamsift::io
