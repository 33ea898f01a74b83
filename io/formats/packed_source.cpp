#include "io/formats/packed_source.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "io/file.hpp"
#include "io/formats/packed_samples.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

Header with_spectra(const PackedHeader& parsed, Index data_bits) {
  Header header = parsed.header;
  header.spectra = data_bits / parsed.spectrum_bits();
  return header;
}

class PackedSource final : public Source {
 public:
  PackedSource(const std::filesystem::path& path, const PackedHeader& parsed, const SampleSettings& settings)
      : file_(path, O_RDONLY),
        bytes_([this, start = parsed.bytes](Index offset, std::span<std::byte> out) {
          return file_.read_at(start + offset, out);
        }),
        header_(with_spectra(parsed, data_bits(parsed))),
        cut_short_(data_bits(parsed) % parsed.spectrum_bits() >= 8),
        samples_(path.string(), parsed, PackedSamples::find_varied(parsed, {0, header_.spectra}, bytes_),
                 settings, bytes_) {
    header_.sample_type = samples_.type();
    const Index spectra = header_.spectra;
    if (spectra == 0) throw InputError("it has a header, but not one whole spectrum");
    if (parsed.claimed_spectra.value_or(spectra) != spectra) {
      spdlog::warn("{}: nsamples is {}, but it holds {} whole spectra", path.string(),
                   *parsed.claimed_spectra, spectra);
    }
  }

  const Header& header() const override { return header_; }

  std::vector<Gap> lost_tail() const override {
    if (!cut_short_) return {};
    return {{{{header().spectra, header().spectra + 1}, {0, header().channels}},
             "the file ends inside this spectrum"}};
  }

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    return samples_.read(bytes_, region, out, pool);
  }

 private:
  Index data_bits(const PackedHeader& parsed) const { return 8 * (file_.size() - parsed.bytes); }

  File file_;
  ByteReader bytes_;
  Header header_;
  bool cut_short_;
  PackedSamples samples_;
};

}  // namespace

std::unique_ptr<Source> open_packed(const std::filesystem::path& path, const PackedHeader& parsed,
                                    const SampleSettings& settings) {
  if (parsed.holds_all_beams) {
    throw InputError(
        "its header has NBEAM but no BEAM, and a file is one beam; stream it to an input that has "
        "beam_spectra");
  }
  return std::make_unique<PackedSource>(path, parsed, settings);
}

}  // namespace beamsift::io
