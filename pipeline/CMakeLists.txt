add_library(beamsift_pipeline STATIC
  buffer/moves.cpp
  buffer/multibeam_buffer.cpp
  calibration/band_layout.cpp
  calibration/coarse_channels.cpp
  calibration/noise.cpp
  data/header.cpp
  data/joined_source.cpp
  drift/burst.cpp
  drift/engine.cpp
  drift/engine_calibration.cpp
  drift/engine_seeds.cpp
  drift/engine_trials.cpp
  drift/ladder.cpp
  drift/peel.cpp
  drift/plan.cpp
  drift/refine.cpp
  drift/tile.cpp
  drift/workspace.cpp
  graph/block_reader.cpp
  graph/memory_plan.cpp
  graph/search_graph.cpp
  graph/thread_pool.cpp
  sift/gap_list.cpp
  sift/sifter.cpp
  simulation/recovery.cpp
  simulation/scene.cpp)
target_link_libraries(beamsift_pipeline PUBLIC spdlog::spdlog Threads::Threads)
