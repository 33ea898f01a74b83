add_library(beamsift_io STATIC)
add_unit(beamsift_io formats sources .)
add_unit(beamsift_io net spead)
add_unit(beamsift_io logs)
add_unit(beamsift_io voltage)
target_link_libraries(beamsift_io PUBLIC beamsift_pipeline Boost::headers nlohmann_json::nlohmann_json PkgConfig::storage
  PRIVATE simdjson::simdjson)

# What is made from the candidates.
add_library(beamsift_products STATIC)
add_unit(beamsift_products products merge plots)
target_link_libraries(beamsift_products PUBLIC beamsift_io PRIVATE PkgConfig::cairo PkgConfig::nats)
