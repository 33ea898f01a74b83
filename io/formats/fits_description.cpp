// The only code that calls CFITSIO. It runs in the library process.

#include <fitsio.h>
#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include "io/formats/library_process.hpp"

namespace beamsift::io {
namespace {

// The keys of the current header, each with its value as "text" and, if it is numeric, as "number".
Message keys_of(fitsfile* file) {
  Message keys = Message::object();
  int count = 0;
  int status = 0;
  fits_get_hdrspace(file, &count, nullptr, &status);
  for (int place = 1; place <= count; ++place) {
    char name[FLEN_KEYWORD] = {};
    char text[FLEN_VALUE] = {};
    double number = 0;
    fits_read_keyn(file, place, name, text, nullptr, &(status = 0));
    if (text[0] == '\0' || fits_read_key(file, TSTRING, name, text, nullptr, &status) != 0) continue;
    keys[name]["text"] = text;
    if (fits_read_key(file, TDOUBLE, name, &number, nullptr, &status) == 0 && std::isfinite(number))
      keys[name]["number"] = number;
  }
  return keys;
}

// The FITS letter for a CFITSIO type of number. Any other type is taken as bytes, which is 'B'.
char letter_of(int type) {
  return type == TSHORT ? 'I' : type == TLONG ? 'J' : type == TFLOAT ? 'E' : type == TDOUBLE ? 'D' : 'B';
}

}  // namespace

Message describe_fits(const std::string& path) {
  const auto close = [](fitsfile* file) {
    int ignored = 0;
    fits_close_file(file, &ignored);
  };
  // CFITSIO's other ways of opening a file would read brackets and prefixes in its name as commands.
  fitsfile* opened = nullptr;
  int status = 0;
  if (fits_open_diskfile(&opened, path.c_str(), READONLY, &status) != 0) {
    char cause[FLEN_STATUS];
    fits_get_errstatus(status, cause);
    throw InputError(fmt::format("its FITS header is damaged ({})", cause));
  }
  const std::unique_ptr<fitsfile, decltype(close)> file(opened, close);
  Message description{{"primary", keys_of(opened)}};
  char name[] = "SUBINT";
  if (fits_movnam_hdu(opened, BINARY_TBL, name, 0, &status) != 0) return description;

  const FITSfile& table = *opened->Fptr;
  Message columns = Message::object();
  for (int i = 0; i < table.tfield; ++i) {
    const tcolumn& column = table.tableptr[i];
    const LONGLONG end = i + 1 < table.tfield ? table.tableptr[i + 1].tbcol : table.rowlength;
    columns[boost::to_upper_copy(std::string(column.ttype))] = {{"type", letter_of(column.tdatatype)},
                                                                {"offset", column.tbcol},
                                                                {"bytes", end - column.tbcol},
                                                                {"scale", column.tscale},
                                                                {"zero", column.tzero}};
  }
  description.update({{"table", keys_of(opened)},
                      {"columns", columns},
                      {"start", table.datastart},
                      {"row_bytes", table.rowlength},
                      {"rows", table.numrows}});
  return description;
}

}  // namespace beamsift::io
