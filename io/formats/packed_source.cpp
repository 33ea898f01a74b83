#include "io/formats/packed_source.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "io/file.hpp"
#include "io/formats/packed_samples.hpp"
#include "io/sources/joined_source.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

class PackedSource final : public Source {
 public:
  PackedSource(const std::filesystem::path& path, const PackedHeader& parsed, const SampleSettings& settings)
      : file_(path, O_RDONLY),
        parsed_(parsed),
        end_(file_.size()),
        header_(packed_file_header(parsed, end_)),
        bytes_(std::bind_front(&PackedSource::read_bytes, this)),
        samples_(path.string(), parsed,
                 find_varied_spectra(parsed.stated.packing, {0, header_.spectra}, bytes_), settings, bytes_) {
    header_.sample_type = samples_.type();
    if (!parsed.claim_is_firm && parsed.claimed_spectra.value_or(header_.spectra) != header_.spectra) {
      spdlog::warn("{}: nsamples is {}, but it holds {} whole spectra", path.string(),
                   *parsed.claimed_spectra, header_.spectra);
    }
  }

  const Header& header() const override { return header_; }
  const Packing& packing() const { return samples_.packing(); }

  std::vector<Gap> lost_end() const override {
    const auto lost = [&](Index spectra, const char* reason) {
      return std::vector<Gap>{{{Range{0, spectra}.shifted(header_.spectra), {0, header_.channels}}, reason}};
    };
    // Some writers count the header in FILE_SIZE.
    const Index with_header = 8 * (end_ - parsed_.fragment_bytes) / parsed_.spectrum_bits();
    if (parsed_.claim_is_firm && parsed_.claimed_spectra > header_.spectra &&
        parsed_.claimed_spectra != with_header)
      return lost(*parsed_.claimed_spectra - header_.spectra, "the file is shorter than its FILE_SIZE");
    return spare_bits() >= 8 ? lost(1, "the file ends inside this spectrum") : std::vector<Gap>{};
  }

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    return samples_.read(bytes_, region, out, pool);
  }

  void complete_from(const PackedSource& next) {
    const Index bytes = next.parsed_.fragment_bytes;
    if (bytes == 0 || spare_bits() + 8 * bytes != parsed_.spectrum_bits() ||
        !continues(header_, next.header_))
      return;
    std::vector<std::byte> rest(bytes);
    if (!next.file_.read_at(next.parsed_.bytes - bytes, rest)) return;
    borrowed_ = std::move(rest);
    ++header_.spectra;
  }

 private:
  // The bits that follow the last whole spectrum.
  Index spare_bits() const {
    return 8 * (end_ - parsed_.bytes + std::ssize(borrowed_)) % parsed_.spectrum_bits();
  }

  bool read_bytes(Index offset, std::span<std::byte> out) const {
    const Index first = parsed_.bytes + offset;
    const Index own = std::clamp<Index>(end_ - first, 0, std::ssize(out));
    if (own < std::ssize(out))
      std::copy_n(borrowed_.begin() + (first + own - end_), std::ssize(out) - own, out.begin() + own);
    return file_.read_at(first, out.first(own));
  }

  File file_;
  PackedHeader parsed_;
  Index end_;  // the file's size when it was opened
  Header header_;
  std::vector<std::byte> borrowed_;  // the end of the last spectrum, from the next file
  ByteReader bytes_;
  PackedSamples samples_;
};

}  // namespace

Header packed_file_header(const PackedHeader& parsed, Index file_bytes) {
  if (parsed.holds_all_beams) {
    throw InputError(
        "its header has NBEAM but no BEAM, and a file is one beam; stream it to an input that has "
        "beam_spectra");
  }
  Header header = parsed.header;
  header.spectra = 8 * (file_bytes - parsed.bytes) / parsed.spectrum_bits();
  if (header.spectra <= 0) throw InputError("it has a header, but not one whole spectrum");
  return header;
}

std::unique_ptr<Source> open_packed(const std::filesystem::path& path, const PackedHeader& parsed,
                                    const SampleSettings& settings) {
  return std::make_unique<PackedSource>(path, parsed, settings);
}

void mend_seam(Source& first, const Source& next) {
  auto* packed = dynamic_cast<PackedSource*>(&first);
  const auto* following = dynamic_cast<const PackedSource*>(&next);
  if (packed != nullptr && following != nullptr) packed->complete_from(*following);
}

bool has_highest_bits_first(const Source* source) {
  if (const auto* joined = dynamic_cast<const JoinedSource*>(source)) source = joined->first_part();
  const auto* packed = dynamic_cast<const PackedSource*>(source);
  return packed != nullptr && packed->packing().highest_bits_first;
}

}  // namespace beamsift::io
