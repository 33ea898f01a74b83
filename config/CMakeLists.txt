file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(beamsift_config STATIC ${sources})
target_link_libraries(beamsift_config PUBLIC beamsift_io PRIVATE PkgConfig::yaml)
target_compile_options(beamsift_config PRIVATE -O1)
