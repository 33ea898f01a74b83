# The residencies call CUDA through an interface, so they build and are tested without it.
add_library(beamsift_gpu STATIC residency.cpp)
target_link_libraries(beamsift_gpu PUBLIC beamsift_pipeline)

if(BEAMSIFT_CUDA)
  target_sources(beamsift_gpu PRIVATE
    backend.cpp
    calibration.cu
    cancelling.cu
    cleaning.cu
    compaction.cu
    history.cu
    ladder.cu
    lane.cu
    lu.cu
    refinement.cu
    reorder.cu
    rungs.cu
    runtime.cpp
    scan.cu
    searched_rows.cu
    stored_rows.cu)
  target_link_libraries(beamsift_gpu PRIVATE CUDA::cudart_static)
endif()
