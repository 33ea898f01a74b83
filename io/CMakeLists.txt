add_library(beamsift_io STATIC)
add_unit(beamsift_io formats sources .)
add_unit(beamsift_io net spead)
add_unit(beamsift_io logs)
add_unit(beamsift_io voltage)
add_unit(beamsift_io sky)
target_link_libraries(beamsift_io PUBLIC beamsift_pipeline Boost::headers nlohmann_json::nlohmann_json PkgConfig::storage
  PRIVATE simdjson::simdjson PkgConfig::erfa ${CSV_LIBRARY})

# What is made from the candidates.
add_library(beamsift_products STATIC)
add_unit(beamsift_products products merge plots)
add_unit(beamsift_products results)
target_link_libraries(beamsift_products PUBLIC beamsift_io PRIVATE PkgConfig::cairo PkgConfig::nats)
find_file(BEAMSIFT_FONT DejaVuSans.ttf REQUIRED PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu dejavu-sans-fonts TTF)
configure_file(plots/font_file.cpp.in font_file.cpp @ONLY)
target_sources(beamsift_products PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/font_file.cpp)

# seticore's files. Cap'n Proto is linked statically, so that a search needs no shared library for them.
# Its static libraries are not position-independent, so the Python module takes the shared ones.
find_program(capnp capnp REQUIRED)
find_library(capnp_library libcapnp.a REQUIRED)
find_library(kj_library libkj.a REQUIRED)
set(schemas hit.capnp stamp.capnp)
list(TRANSFORM schemas APPEND .c++ OUTPUT_VARIABLE generated)
list(TRANSFORM schemas PREPEND seticore/ OUTPUT_VARIABLE schema_files)
add_custom_command(OUTPUT ${generated} hit.capnp.h stamp.capnp.h DEPENDS ${schema_files}
  COMMAND ${capnp} compile -oc++:${CMAKE_CURRENT_BINARY_DIR} ${schemas}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/seticore VERBATIM)
add_unit(beamsift_products seticore)
target_sources(beamsift_products PRIVATE ${generated})
target_include_directories(beamsift_products SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(beamsift_products PRIVATE
  "$<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>,capnp,${capnp_library}>"
  "$<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>,kj,${kj_library}>")
