#include "library/content.hpp"

#include <spdlog/spdlog.h>

#include "io/formats/hdf5_source.hpp"
#include "io/logs/output_folder.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/thread_pool.hpp"
#include "pipeline/graph/slots.hpp"

namespace beamsift {
namespace {

std::string content_of(const std::filesystem::path& file, const io::FileStamp& stamp, ThreadPool& pool,
                       const std::function<void()>& step, io::OutputFolder* cache) {
  const std::string key = "content " + stamp.digest;
  if (std::optional<std::string> known = cache != nullptr ? cache->recall(key) : std::nullopt)
    return std::move(*known);
  std::string content = io::content_digest(file, pool, step);
  if (io::FileStamp(file).digest != stamp.digest) throw InputError("it is not the file that was opened");
  if (stamp.reliable && cache != nullptr) cache->remember(key, content);
  return content;
}

}  // namespace

void read_content(const Inputs& inputs, io::Observation& observation, ThreadPool& pool,
                  const std::function<void()>& step, io::OutputFolder* cache) {
  const Index count = std::ssize(inputs.paths());
  observation.content.assign(count, "");
  observation.recordings.assign(count, "");
  for (Index i = 0; i < count; ++i) {
    Source* source = inputs.file(i);
    if (!inputs.opened(i)) continue;
    try {
      observation.content[i] = inputs.in_memory()
                                   ? io::content_digest(*source, pool, step)
                                   : content_of(inputs.paths()[i], inputs.stamps()[i], pool, step, cache);
    } catch (const InputError&) {
      // It has changed or lost its name since it was opened. What is open gets an id that no whole file has.
      observation.content[i] =
          source != nullptr ? io::content_digest(*source, pool, step) : inputs.stamps()[i].digest;
    }
    if (source == nullptr) continue;
    if (io::samples_lie_elsewhere(*source))
      observation.content[i] += '+' + io::content_digest(*source, pool, step);
    observation.recordings[i] = io::recording_digest(
        source->header(), source->header().spectra,
        [&](Region region, Rows out) { return source->read(region, out, pool).empty(); });
  }
}

std::jthread read_content_ahead(std::vector<std::filesystem::path> files, int threads,
                                io::OutputFolder& cache) {
  if (files.empty()) return {};
  return std::jthread([files = std::move(files), threads, &cache](const std::stop_token& stop) {
    const auto step = [&] {
      if (stop.stop_requested()) throw Aborted();
    };
    try {
      ThreadPool pool(threads);
      for (const std::filesystem::path& file : files) {
        step();
        if (std::filesystem::is_regular_file(file)) content_of(file, io::FileStamp(file), pool, step, &cache);
      }
    } catch (const std::exception& error) {
      spdlog::debug("reading ahead has ended: {}", error.what());
    }
  });
}

// A file that was renamed, removed or replaced by a rename was still read whole, since it stayed open.
std::vector<std::string> overwritten(const Inputs& inputs, const io::Observation& observation,
                                     ThreadPool& pool, const std::function<void()>& step) {
  const auto differs = [&](std::size_t i) {
    const io::FileStamp& then = inputs.stamps()[i];
    const io::FileStamp now(inputs.paths()[i]);
    if (observation.content[i].empty() || now.inode != then.inode ||
        (then.reliable && now.digest == then.digest))
      return false;
    try {
      return now.size != then.size ||
             !observation.content[i].starts_with(io::content_digest(inputs.paths()[i], pool, step));
    } catch (const InputError&) {
      return true;
    }
  };
  std::vector<std::string> errors;
  for (std::size_t i = 0; i < inputs.paths().size(); ++i) {
    if (!inputs.in_memory() && differs(i))
      errors.push_back(inputs.paths()[i].string() +
                       ": it changed while it was read, so it must be searched again");
  }
  return errors;
}

}  // namespace beamsift
