#include "io/formats/hdf5_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "io/formats/angles.hpp"
#include "io/sources/overruling.hpp"

namespace beamsift::io {
namespace {

std::atomic<Index> last_hdf5_handle = 0;

}  // namespace

bool is_hdf5(const File& file) {
  constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
  std::string found(kSignature.size(), '\0');
  for (Index offset = 0; file.read_at(offset, std::as_writable_bytes(std::span(found)));
       offset = std::max<Index>(2 * offset, 512)) {
    if (found == kSignature) return true;
  }
  return false;
}

Hdf5File::Hdf5File(const std::filesystem::path& path)
    : file_(path, O_RDONLY),
      handle_{{"handle", ++last_hdf5_handle},
              {"path", std::filesystem::absolute(path).string()},
              {"inode", file_.inode()}} {
  try {
    Message description = call("open");
    attributes_ = std::move(description.at("attributes"));
    description.at("storage").get_to(storage_);
  } catch (const InputError&) {
    close();
    throw;
  }
}

void Hdf5File::close() const noexcept {
  try {
    call("close");
  } catch (const std::exception&) {
    // The library process has gone, and that has closed the file.
    return;
  }
}

Message Hdf5File::call(const char* name, const Hdf5Box& box, std::vector<std::byte>* bytes) const {
  if (library_failed_) throw LibraryFault("it is damaged: the HDF5 library failed on it");
  Message arguments = handle_;
  const auto& [spectra, products, channels] = storage_.chunk;
  arguments.update({{"call", name},
                    {"box", to_message(box)},
                    {"bytes", spectra * products * channels * storage_.stored_bytes}});
  try {
    return call_library(arguments, bytes);
  } catch (const LibraryFault&) {
    library_failed_ = true;
    throw;
  }
}

Header Hdf5File::header(const HeaderSettings& settings) const {
  const auto number = [&](const char* name) {
    return attributes_.at(name).is_number() ? std::optional(attributes_.at(name).get<double>())
                                            : std::nullopt;
  };
  const auto text = [&](const char* name) {
    return attributes_.at(name).is_string() ? attributes_.at(name).get<std::string>() : "";
  };
  const auto integer = [&](const char* name) {
    return std::abs(number(name).value_or(NAN)) <= kMaxChannels
               ? std::optional(static_cast<Index>(*number(name)))
               : std::nullopt;
  };
  // A value that the user overrules may be missing, and is then NaN.
  const auto required = [&](const char* name, std::optional<double> overruled) {
    if (!number(name) && !overruled)
      throw InputError(fmt::format("its /data has no numeric attribute {}", name));
    return number(name).value_or(NAN);
  };
  const auto angle = [&](const char* name, double degrees_per_unit) {
    return number(name) ? degrees_per_unit * *number(name) : sexagesimal(text(name), degrees_per_unit);
  };
  Header header{.format = "hdf5",
                .source = text("source_name"),
                .ra_deg = angle("src_raj", 15),
                .dec_deg = angle("src_dej", 1),
                .telescope_id = integer("telescope_id"),
                .start_mjd = number("tstart").value_or(0),
                .spectrum_s = required("tsamp", settings.spectrum_s),
                .first_channel_mhz = required("fch1", settings.first_channel_mhz),
                .channel_step_mhz = required("foff", settings.channel_step_mhz),
                .channels = storage_.shape[2],
                .spectra = storage_.shape[0],
                .coarse_size = integer("nfpc").value_or(0),
                .beam_count = integer("nbeams").value_or(0),
                .beam_number = integer("ibeam") >= 0 ? integer("ibeam") : std::nullopt,
                .bits = 8 * storage_.stored_bytes,
                .polarisations = storage_.shape[1],
                .reference_dm = number("refdm").value_or(0),
                .barycentric = integer("barycentric") == 1};
  if (header.spectra <= 0) throw InputError("it has a header, but no spectra");
  if (header.spectra >= kOpenEnded) throw InputError("its spectra are past the limit of 2^40");
  if (integer("nchans") == header.spectra && header.spectra != header.channels)
    throw InputError("its nchans is the length of /data's first axis, which must be time");
  overrule(header, settings);
  validate(header);
  return header;
}

// The lock is held during the call, whose answer is likely to be what the other threads are waiting for.
std::optional<Hdf5File::ChunkPlace> Hdf5File::place_of(const Hdf5Box& box, ChunkOrigin origin) const {
  // At 4 MiB a chunk, that is 256 GiB of samples in about 25 MB.
  constexpr std::size_t kMostPlaces = 65536;
  if (!storage_.chunks_have_places) return std::nullopt;
  const std::lock_guard lock(places_mutex_);
  if (!places_.contains(origin)) {
    if (places_.size() >= kMostPlaces) places_.clear();
    const Message answer = call("places", box);
    for (ChunkOrigin next = origin; const Message& place : answer.at("places")) {
      places_.try_emplace(next, ChunkPlace{place.at("address"), place.at("size"), place.at("skipped")});
      next[0] += storage_.chunk[0];
    }
  }
  const auto found = places_.find(origin);
  return found != places_.end() ? std::optional(found->second) : std::nullopt;
}

bool Hdf5File::read_bitshuffled(const Hdf5Box& box, Hdf5Samples& samples) const {
  ChunkOrigin origin{};
  std::ranges::transform(storage_.chunk_around(box), origin.begin(), &Range::begin);
  const std::optional<ChunkPlace> place = place_of(box, origin);
  if (!place) {
    thread_local std::vector<std::byte> sent;
    const bool skipped = call("chunk", box, &sent).at("skipped");
    StoredChunk chunk = StoredChunk::in_memory(sent);
    return storage_.unshuffle(chunk, skipped, box, samples);
  }
  const auto read_bytes = [&](Index offset, std::span<std::byte> bytes) {
    return file_.read_at(place->address + offset, bytes);
  };
  StoredChunk chunk{place->size, read_bytes, place->bookmarks};
  const bool decoded = storage_.unshuffle(chunk, place->filter_skipped, box, samples);
  const std::lock_guard lock(places_mutex_);
  if (const auto kept = places_.find(origin);
      kept != places_.end() && kept->second.bookmarks.size() < chunk.bookmarks.size())
    kept->second.bookmarks = std::move(chunk.bookmarks);
  return decoded;
}

bool Hdf5File::read_in_place(const Hdf5Box& box, Hdf5Samples& samples) const {
  const auto& [spectra, products, channels] = storage_.shape;
  const Index row_bytes = box[2].size() * storage_.stored_bytes;
  samples.box = box;
  samples.bytes.resize(box[0].size() * row_bytes);
  // Whole spectra of a single product lie together, and take one read.
  const Index rows_at_once = products * channels == box[2].size() ? box[0].size() : 1;
  for (Index row = 0; row < box[0].size(); row += rows_at_once) {
    const Index first = ((box[0].begin + row) * products + box[1].begin) * channels + box[2].begin;
    if (!file_.read_at(storage_.address + first * storage_.stored_bytes,
                       std::span(samples.bytes).subspan(row * row_bytes, rows_at_once * row_bytes)))
      return false;
  }
  return true;
}

std::string Hdf5File::read(const Hdf5Box& box, Hdf5Samples& samples) const try {
  if (storage_.bitshuffled && !storage_.converted)
    return read_bitshuffled(box, samples) ? "" : "a chunk is damaged or missing";
  if (storage_.address >= 0 && !storage_.converted)
    return read_in_place(box, samples) ? "" : "the file could not be read here";
  samples.box = box_from(call("read", box, &samples.bytes).at("box"));
  return {};
} catch (const MemoryError&) {
  throw;
} catch (const InputError& error) {
  return error.what();
}

}  // namespace beamsift::io
