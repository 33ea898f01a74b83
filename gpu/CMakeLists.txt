# The residencies call CUDA through an interface, so they build and are tested without it.
add_library(beamsift_gpu STATIC device/residency.cpp)
target_link_libraries(beamsift_gpu PUBLIC beamsift_pipeline)

if(BEAMSIFT_CUDA)
  file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.cu)
  target_sources(beamsift_gpu PRIVATE device/backend.cpp device/runtime.cpp ${kernels})
  target_link_libraries(beamsift_gpu PRIVATE CUDA::cudart_static)
endif()
