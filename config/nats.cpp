#include "config/nats.hpp"

#include "pipeline/core/text.hpp"

namespace beamsift::config {

NatsSettings read_nats(const Node& node) {
  NatsSettings nats;
  node.keys({
      {"url",
       [&](const Node& value) {
         nats.url = value.text();
         if (!nats.url.starts_with("nats://") && !nats.url.starts_with("tls://"))
           value.refuse("expected nats://HOST:PORT or tls://HOST:PORT");
       }},
      {"stream",
       [&](const Node& value) {
         nats.stream = value.text();
         if (nats.stream != file_name_for(nats.stream))
           value.refuse("expected only letters, digits, - and _");
       }},
      {"node", [&](const Node& value) { nats.node = value.text(); }},
      {"first_beam", into(nats.first_beam, {0, 1e6})},
      {"wait_s", into(nats.wait_s, {0, 3600})},
  });
  if (nats.url.empty()) node.refuse("it needs url, as nats://HOST:PORT");
  return nats;
}

}  // namespace beamsift::config
