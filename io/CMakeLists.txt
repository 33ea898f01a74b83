file(GLOB sources CONFIGURE_DEPENDS *.cpp formats/*.cpp logs/*.cpp net/*.cpp sources/*.cpp spead/*.cpp)
add_library(beamsift_io STATIC ${sources})
target_link_libraries(beamsift_io PUBLIC beamsift_pipeline Boost::headers nlohmann_json::nlohmann_json PkgConfig::storage
  PRIVATE simdjson::simdjson)

# What is made from the lines.
file(GLOB sources CONFIGURE_DEPENDS merge/*.cpp plots/*.cpp products/*.cpp)
add_library(beamsift_products STATIC ${sources})
target_link_libraries(beamsift_products PUBLIC beamsift_io PRIVATE PkgConfig::cairo PkgConfig::nats)
