// The extension module beamsift._core. python/beamsift/_core.pyi declares it, and the package wraps it. Texts
// that may not be UTF-8, such as paths and messages, cross as bytes.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include "io/formats/library_process.hpp"
#include "io/logs/log_files.hpp"
#include "library/kinds.hpp"
#include "pipeline/core/text.hpp"
#include "python/core/found_signal.hpp"
#include "python/core/search_task.hpp"

namespace beamsift::python {
namespace {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// Holds the library's messages until Python takes them, since they come from threads that lack the GIL.
class HeldMessages final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  // Each with the name of its level.
  std::vector<std::pair<std::string, std::string>> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(held_, {});
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const spdlog::string_view_t level = spdlog::level::to_string_view(message.level);
    held_.emplace_back(std::string(level.data(), level.size()),
                       printable(io::as_logged({message.payload.data(), message.payload.size()})));
  }
  void flush_() override {}

  std::vector<std::pair<std::string, std::string>> held_;
};

// Raises the package's exception for each of the library's. The command exits with 2 for the first, and with
// 1 for the rest.
void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const char* name, const std::exception& error) {
    PyErr_SetString(nb::module_::import_("beamsift._errors").attr(name).ptr(),
                    io::as_logged(error.what()).c_str());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const UsageError& error) {
    raise("UsageError", error);
  } catch (const InputError& error) {
    raise("InputError", error);
  } catch (const DeviceError& error) {
    raise("DeviceError", error);
  } catch (const std::runtime_error& error) {
    raise("Error", error);
  }
}

nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

template <class Call>
auto without_gil(const Call& call) {
  const nb::gil_scoped_release released;
  return call();
}

// The array takes over the samples' memory.
nb::tuple samples_for_python(FoundSignal::Samples samples) {
  const Header& header = samples.header;
  auto* values = new std::vector<float>(std::move(samples.values));
  const nb::capsule owner(values, [](void* held) noexcept { delete static_cast<std::vector<float>*>(held); });
  const nb::ndarray<nb::numpy, float> array(
      values->data(), {static_cast<std::size_t>(header.spectra), static_cast<std::size_t>(header.channels)},
      owner);
  return nb::make_tuple(array, samples.start_s, header.spectrum_s, header.first_channel_mhz,
                        header.channel_step_mhz);
}

void bind_search(nb::module_& module) {
  const auto start = [](SearchTask* self, const std::vector<nb::bytes>& flags, Paths files,
                        std::optional<SampleArray> array) {
    std::vector<std::string> words(flags.size());
    std::ranges::transform(flags, words.begin(),
                           [](const nb::bytes& flag) { return std::string(flag.c_str(), flag.size()); });
    new (self) SearchTask(words, std::move(files), std::move(array));
  };
  nb::class_<SearchTask>(module, "SearchTask")
      .def("__init__", start, nb::arg("flags"), nb::arg("files"), nb::arg("array").none())
      .def("wait", &SearchTask::wait, WithoutGil())
      .def("stop", &SearchTask::stop)
      .def("share_done", &SearchTask::share_done)
      .def("result", [](SearchTask& task) {
        const SearchTask::Result result = without_gil([&] { return task.result(); });
        return nb::make_tuple(bytes_of(result.candidates), bytes_of(result.records), result.products_failed);
      });
}

void bind_signal(nb::module_& module) {
  const auto plot = [](const FoundSignal& signal, const std::map<std::string, std::string>& settings) {
    io::PlotView view;
    for (const auto& [name, text] : settings) io::set_view(view, name, text);
    return bytes_of(without_gil([&] { return signal.plot(view); }));
  };
  const auto dedispersed = [](const FoundSignal& signal, std::optional<double> dm) {
    return samples_for_python(without_gil([&] { return signal.dedispersed(dm); }));
  };
  nb::class_<FoundSignal>(module, "FoundSignal")
      .def(nb::init<const std::filesystem::path&, const std::string&>())
      .def(nb::init<const std::string&, const std::string&, std::optional<SampleArray>>(),
           nb::arg("candidate"), nb::arg("record"), nb::arg("array").none())
      .def("cutout",
           [](const FoundSignal& signal) {
             return samples_for_python(without_gil([&] { return signal.cutout(); }));
           })
      .def("dedispersed", dedispersed, nb::arg("dm").none())
      .def("plot", plot)
      .def("measure", &FoundSignal::measure, WithoutGil());
}

void bind(nb::module_& module) {
  add_built_in_kinds();
  const auto messages = std::make_shared<HeldMessages>();
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("beamsift", messages));
  nb::register_exception_translator(translate);
  module.attr("version") = BEAMSIFT_VERSION;
  module.def("take_messages", [messages] { return messages->take(); });
  module.def("set_library_program", [](const std::filesystem::path& path) { io::set_library_program(path); });
  module.def("read_observations", [](const std::filesystem::path& directory) {
    io::require_output_folder(directory);
    std::string lines;
    io::read_log(directory, io::kObservations,
                 [&](const std::string& text) { lines += io::to_line(io::Json::parse(text)); });
    return bytes_of(lines);
  });
  module.def("logged_fields", [] {
    constexpr std::array kTypeNames{"number", "integer", "text", "list"};
    std::vector<std::pair<std::string, std::string>> fields;
    for (const io::LoggedField& field : io::logged_fields())
      fields.emplace_back(field.name, kTypeNames.at(static_cast<int>(field.type)));
    return fields;
  });
  bind_search(module);
  bind_signal(module);
}

}  // namespace
}  // namespace beamsift::python

NB_MODULE(_core, module) { beamsift::python::bind(module); }  // NOLINT(performance-unnecessary-value-param)
