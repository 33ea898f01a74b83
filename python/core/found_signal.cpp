#include "python/core/found_signal.hpp"

#include "io/logs/file_content.hpp"
#include "io/products/candidate_samples.hpp"
#include "io/products/tables.hpp"
#include "io/results/bursts.hpp"
#include "io/results/listing.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/stream.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::python {

FoundSignal::FoundSignal(const std::filesystem::path& directory, const std::string& id)
    : directory_(directory), candidate_(io::require_candidate(directory, id)) {
  std::optional<io::Json> record = io::find_record(directory, candidate_.observation);
  if (!record) throw InputError("its observation is not in the logs");
  record_ = std::move(*record);
  observation_ = io::LoggedObservation::from(record_).value();
}

FoundSignal::FoundSignal(const std::string& candidate, const std::string& record,
                         std::optional<SampleArray> array)
    : record_(io::Json::parse(record)),
      observation_(io::LoggedObservation::from(record_).value()),
      array_(std::move(array)) {
  io::CandidateParser parser;
  const Candidate* parsed = parser.parse(candidate);
  if (parsed == nullptr)
    throw UsageError("it lacks some of a candidate's fields; give a whole row of the table");
  candidate_ = *parsed;
}

std::shared_ptr<Source> FoundSignal::open(bool in_full) const {
  if (directory_)
    return io::open_samples(*directory_, observation_, candidate_,
                            in_full ? io::TryFirst::input : io::TryFirst::cutout)
        .source;
  if (candidate_.verdict == Verdict::injection) throw InputError("it was injected, so no input has it");
  const Index beam_index = observation_.beam_index_of(candidate_);
  if (!observation_.inputs.front().starts_with(kArrayScheme))
    return io::open_input({}, record_, beam_index).source;
  if (!array_) throw UsageError("it was found in an array, so give that array too");
  const std::vector<std::shared_ptr<Source>> beams =
      sources_in(*array_, observation_.settings.samples.header);
  ThreadPool pool(1);
  if (beams.size() != observation_.beams.size() ||
      io::content_digest(*beams[beam_index], pool) != io::texts_in(record_, "content").at(beam_index))
    throw InputError("the array does not hold what was searched");
  return beams[beam_index];
}

// Dates are exact only to a microsecond, so the start is rounded to the observation's own spectra.
FoundSignal::Samples FoundSignal::placed(Header header, std::vector<float> values) const {
  const double spectrum_s = observation_.header.spectrum_s;
  const double start_s =
      std::round(seconds_into(observation_.header, header.start_mjd) / spectrum_s) * spectrum_s;
  return {std::move(header), start_s, std::move(values)};
}

FoundSignal::Samples FoundSignal::cutout() const {
  const std::shared_ptr<Source> source = open(false);
  Excerpt excerpt(*source,
                  candidate_.kind->cutout_region(candidate_, source->header(), observation_.settings));
  if (excerpt.samples.empty()) throw InputError("none of its samples could be read");
  return placed(excerpt.header, std::move(excerpt.samples));
}

FoundSignal::Samples FoundSignal::dedispersed(std::optional<double> dm) const {
  if (dm && !kDmBounds.hold(*dm)) throw UsageError("dm must be from 0 to 1e6");
  DedispersedCutout taken = io::dedispersed_cutout(*open(true), observation_, candidate_, dm);
  return placed(taken.header, std::move(taken.samples));
}

std::string FoundSignal::plot(const io::PlotView& view) const {
  return io::products_of(*candidate_.kind).plot(observation_, candidate_, *open(!view.is_default()), view);
}

std::string FoundSignal::measure() const {
  return io::to_line(
      io::burst_record(io::dedispersed_cutout(*open(true), observation_, candidate_), candidate_));
}

}  // namespace beamsift::python
