add_library(beamsift_config STATIC beams.cpp config.cpp injection.cpp inputs.cpp node.cpp products.cpp)
target_link_libraries(beamsift_config PUBLIC beamsift_pipeline PRIVATE PkgConfig::yaml)
