#include "io/formats/fits_file.hpp"

#include <fcntl.h>

#include <boost/endian/conversion.hpp>

namespace beamsift::io {
namespace {

double big_endian_number(char type, const unsigned char* bytes) {
  using boost::endian::order;
  if (type == 'D') return boost::endian::endian_load<double, 8, order::big>(bytes);
  if (type == 'E') return boost::endian::endian_load<float, 4, order::big>(bytes);
  if (type == 'J') return boost::endian::load_big_s32(bytes);
  return type == 'I' ? boost::endian::load_big_s16(bytes) : *bytes;
}

}  // namespace

std::optional<double> FitsFile::Keys::number(const char* key) const {
  if (!keys_.contains(key) || !keys_.at(key).contains("number")) return std::nullopt;
  return keys_.at(key).at("number").get<double>();
}

std::string FitsFile::Keys::text(const char* key) const {
  return keys_.contains(key) ? keys_.at(key).at("text").get<std::string>() : "";
}

FitsFile::FitsFile(const std::filesystem::path& path)
    : file_(path, O_RDONLY),
      description_(call_library({{"call", "fits"}, {"path", std::filesystem::absolute(path).string()}})),
      start_(description_.value("start", Index{0})),
      row_bytes_(std::max<Index>(description_.value("row_bytes", Index{0}), 1)),
      claimed_rows_(description_.value("rows", Index{0})),
      whole_rows_(count_rows()) {}

// In a finished file, the claimed rows are followed by zeros to the end of a FITS record, and then by another
// table or nothing. Any other bytes there are further rows, unless PCOUNT says that the table has a heap.
Index FitsFile::count_rows() const {
  constexpr Index kRecordBytes = 2880;
  const Index held = std::max<Index>(file_.size() - start_, 0) / row_bytes_;
  if (held <= claimed_rows_) return held;
  const Index end = start_ + claimed_rows_ * row_bytes_;
  std::string next(std::min(file_.size() - end, round_up(end, kRecordBytes) - end + kRecordBytes), '\0');
  if (!file_.read_at(end, std::as_writable_bytes(std::span(next)))) return claimed_rows_;
  const std::size_t padding = round_up(end, kRecordBytes) - end;
  const bool ends = next.size() <= padding || next.substr(padding).starts_with("XTENSION") ||
                    next.find_first_not_of('\0') == std::string::npos;
  return ends || Keys(description_.value("table", Message())).number("PCOUNT") > 0 ? claimed_rows_ : held;
}

FitsFile::Keys FitsFile::table() const {
  if (!description_.contains("table")) throw InputError("it has no SUBINT table");
  return Keys(description_.at("table"));
}

std::optional<FitsFile::Column> FitsFile::column(const char* name) const {
  const Message& columns = description_.at("columns");
  if (!columns.contains(name)) return std::nullopt;
  const Message& found = columns.at(name);
  return Column{found.at("type").get<char>(), found.at("offset"), found.at("bytes"), found.at("scale"),
                found.at("zero")};
}

bool FitsFile::read(const Column& column, Index row, Index first, std::span<double> values) const {
  const Index size = column.element_bytes();
  std::vector<unsigned char> bytes(values.size() * size);
  if (!read_bytes(column, row, first * size, std::as_writable_bytes(std::span(bytes)))) return false;
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = column.zero + column.scale * big_endian_number(column.type, &bytes[i * size]);
  return true;
}

bool FitsFile::read_bytes(const Column& column, Index row, Index first, std::span<std::byte> bytes) const {
  return file_.read_at(start_ + row * row_bytes_ + column.offset_bytes + first, bytes);
}

}  // namespace beamsift::io
