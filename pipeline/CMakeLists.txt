add_library(beamsift_pipeline STATIC)
add_unit(beamsift_pipeline core buffer samples beams graph cutout injection)
add_unit(beamsift_pipeline drift drift/*)
add_unit(beamsift_pipeline pulse pulse/*)
add_unit(beamsift_pipeline voltage)
# KissFFT's C++ header needs no library. Its complex products, and Eigen's, are several times faster without checks for NaN.
find_file(kissfft kissfft/kissfft.hh REQUIRED)
set_source_files_properties(voltage/fourier.cpp pulse/cleaning/hum.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
add_unit(beamsift_pipeline burst)
target_link_libraries(beamsift_pipeline PUBLIC spdlog::spdlog Threads::Threads PRIVATE Boost::headers Eigen3::Eigen)
