#include "pipeline/core/text.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

namespace beamsift {

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
  for (const char* forbidden : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) boost::replace_all(result, forbidden, "?");
  return result;
}

std::string file_name_for(std::string_view id) {
  std::string name(id);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  return name;
}

}  // namespace beamsift
