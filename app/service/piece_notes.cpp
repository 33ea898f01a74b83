#include "app/service/piece_notes.hpp"

#include <fmt/format.h>

#include <boost/algorithm/hex.hpp>
#include <sstream>

#include "io/formats/open.hpp"
#include "io/sources/file_order.hpp"

namespace beamsift::app {
namespace {

double unix_seconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// The key of the note about one seam, which is the moment at which `piece` starts or ends. The note has a
// line of text for each piece of the same recording that starts or ends near that moment: the time when the
// piece came, and the names of its files in hexadecimal. Moments are counted in steps that are longer than
// any slack between pieces, so a neighbour is in the same step or in one beside it.
std::string seam_key(const Piece& piece, PieceNotes::Side side, int steps_off = 0) {
  const Header& header = piece.header;
  const double seam_s =
      header.start_mjd * kDaySeconds + (side == PieceNotes::Side::after ? header.duration_s() : 0);
  return "seam " +
         io::digest(fmt::format("{} {} {} {:.6f} {} {}", header.source, header.beam_number.value_or(-1),
                                fmt::join(piece.beam_numbers, ","), header.first_channel_mhz, header.channels,
                                std::floor(seam_s / std::max(1.0, 2 * header.spectrum_s)) + steps_off));
}

}  // namespace

void PieceNotes::add(const Piece& piece) {
  // Only very many unnumbered beams, or pieces far shorter than a second, would make a longer note. Such a
  // note loses its oldest line.
  constexpr std::size_t kMostNoteBytes = 1 << 16;
  std::string files;
  for (const std::filesystem::path& file : piece.files) files += ' ' + boost::algorithm::hex(file.string());
  for (const Side side : {Side::before, Side::after}) {
    const std::string key = seam_key(piece, side);
    std::string note = output_.recall(key).value_or("");
    if (note.find(files + '\n') != std::string::npos) continue;
    if (note.size() > kMostNoteBytes) note.erase(0, note.find('\n') + 1);
    output_.remember(key, fmt::format("{}{}{}\n", note, unix_seconds(), files));
  }
}

// The files of unnumbered beams all meet at the same seam, so find_runs() pairs them, as it does for
// `beamsift search`.
std::optional<PieceNotes::Neighbour> PieceNotes::next_to(const Piece& piece, Side side,
                                                         const SampleSettings& settings) const {
  if (piece.header.channels == 0) return std::nullopt;
  std::vector<Neighbour> near{{piece, 0}};
  std::vector<NamedHeader> named{{piece.files.front(), piece.header}};
  for (const int steps_off : {-1, 0, 1}) {
    std::istringstream lines(output_.recall(seam_key(piece, side, steps_off)).value_or(""));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      double came_s = 0;
      words >> came_s;
      Piece other{.beam_numbers = piece.beam_numbers};
      for (std::string file; words >> file;) other.files.emplace_back(boost::algorithm::unhex(file));
      const auto listed = [&](const Neighbour& earlier) { return earlier.piece.files == other.files; };
      if (other.files.empty() || std::ranges::any_of(near, listed)) continue;
      named.push_back({other.files.front(), io::peek_header(other.files.front(), settings)});
      other.header = named.back().header.value_or(Header{});
      near.push_back({std::move(other), unix_seconds() - came_s});
    }
  }
  const std::vector<Index> run = find_runs(named).front();
  const auto place = std::ranges::find(run, 0) - run.begin() + (side == Side::before ? -1 : 1);
  return place >= 0 && place < std::ssize(run) ? std::optional(near[run[place]]) : std::nullopt;
}

std::vector<Piece> PieceNotes::beyond(const Piece& piece, Side side, const SearchSettings& settings) const {
  std::vector<Piece> pieces;
  for (double reached_s = 0;
       piece.header.channels > 0 &&
       reached_s < choose_search_kind(piece.header, settings).longest_signal_s(piece.header, settings);) {
    std::optional<Neighbour> next = next_to(pieces.empty() ? piece : pieces.back(), side, settings.samples);
    if (!next) break;
    reached_s += pieces.emplace_back(std::move(next->piece)).header.duration_s();
  }
  return pieces;
}

}  // namespace beamsift::app
