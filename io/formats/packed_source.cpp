#include "io/formats/packed_source.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "io/file.hpp"
#include "io/formats/packed_samples.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

class PackedSource final : public Source {
 public:
  PackedSource(const std::filesystem::path& path, const PackedHeader& parsed, const SampleSettings& settings)
      : file_(path, O_RDONLY),
        bytes_([this, start = parsed.bytes](Index offset, std::span<std::byte> out) {
          return file_.read_at(start + offset, out);
        }),
        data_bits_(8 * (file_.size() - parsed.bytes)),
        cut_short_(data_bits_ % parsed.spectrum_bits() >= 8),
        samples_(path.string(), parsed, data_bits_ / parsed.spectrum_bits(), settings, bytes_) {
    const Index spectra = samples_.header().spectra;
    if (spectra == 0) throw InputError("it has a header, but not one whole spectrum");
    if (parsed.claimed_spectra.value_or(spectra) != spectra) {
      spdlog::warn("{}: nsamples is {}, but it holds {} whole spectra", path.string(),
                   *parsed.claimed_spectra, spectra);
    }
  }

  const Header& header() const override { return samples_.header(); }

  std::vector<Gap> lost_tail() const override {
    if (!cut_short_) return {};
    return {{{{header().spectra, header().spectra + 1}, {0, header().channels}},
             "the file ends inside this spectrum"}};
  }

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override {
    return samples_.read(bytes_, region, out, pool);
  }

 private:
  File file_;
  ByteReader bytes_;
  Index data_bits_;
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
