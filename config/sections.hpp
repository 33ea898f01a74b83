#pragma once

// The readers of a configuration file's sections, for load(). Each throws UsageError through Node::refuse().

#include "config/node.hpp"

namespace beamsift::config {

// The keys of the sections that fill `settings`, which must outlive the keys. They are the sections under
// `search` if `under_search` is true, and otherwise the sections at the top of the file, such as `samples`.
Node::Keys section_keys(SearchSettings& settings, bool under_search);

// Reads the section into `injection`, and returns its key `search`. The defaults and bounds depend on
// `search`.
bool read_injection(const Node& node, const SearchSettings& search, InjectionSettings& injection);
// The keys `site`, `sefd_jy` and `catalogue`, which fill `annotations`.
Node::Keys annotation_keys(Annotations& annotations);

std::vector<InputSettings> read_inputs(const Node& node);
// Sets `config.output` and, apart from the triggers, `config.products`.
void read_output(const Node& node, Config& config);
std::vector<TriggerSettings> read_triggers(const Node& node);
NatsSettings read_nats(const Node& node);

}  // namespace beamsift::config
