file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(beamsift_cpu STATIC ${sources})
target_link_libraries(beamsift_cpu PUBLIC beamsift_pipeline PkgConfig::hwy PRIVATE Eigen3::Eigen)
# No code reads the floating-point flags, and loops with comparisons vectorise only without them.
target_compile_options(beamsift_cpu PRIVATE -fno-trapping-math)
# Highway includes a file again for each instruction set.
set_target_properties(beamsift_cpu PROPERTIES UNITY_BUILD OFF)
option(BEAMSIFT_SANITIZE_KERNELS "Let a sanitizer in the compiler's flags check the SIMD loops too" ON)
if(NOT BEAMSIFT_SANITIZE_KERNELS)
  target_compile_options(beamsift_cpu PRIVATE -fno-sanitize=all)
endif()
