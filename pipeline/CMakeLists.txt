file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(beamsift_pipeline STATIC ${sources})
target_link_libraries(beamsift_pipeline PUBLIC spdlog::spdlog Threads::Threads PRIVATE Boost::headers)
