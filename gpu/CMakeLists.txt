# The residencies call CUDA through an interface, so they build and are tested without it.
add_library(beamsift_gpu STATIC device/residency.cpp)
target_link_libraries(beamsift_gpu PUBLIC beamsift_pipeline)

if(BEAMSIFT_CUDA)
  target_sources(beamsift_gpu PRIVATE device/backend.cpp device/runtime.cpp voltage/fourier.cpp)
  # CMake 3.25 has no unity build for CUDA, and nvcc takes seconds to start on each file.
  foreach(folder beams device drift pulse voltage)
    file(GLOB kernels CONFIGURE_DEPENDS ${folder}/*.cu)
    list(TRANSFORM kernels REPLACE .+ "#include \"\\0\"\n")
    string(CONCAT unit ${kernels})
    file(CONFIGURE OUTPUT ${folder}.cu CONTENT "${unit}")
    target_sources(beamsift_gpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${folder}.cu)
  endforeach()
  target_link_libraries(beamsift_gpu PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
endif()
