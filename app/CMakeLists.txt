# The tests choose their back ends through this too.
add_library(beamsift_machine STATIC machine.cpp)
target_link_libraries(beamsift_machine PUBLIC beamsift_cpu beamsift_gpu)
if(BEAMSIFT_CUDA)
  target_compile_definitions(beamsift_machine PRIVATE BEAMSIFT_CUDA)
endif()

add_executable(beamsift
  bench.cpp
  describe.cpp
  info.cpp
  inputs.cpp
  main.cpp
  search.cpp
  searcher.cpp
  serve.cpp
  simulate.cpp
  simulate_pulses.cpp
  simulate_tones.cpp
  supervisor.cpp
  terminal.cpp
  workloads.cpp)
target_link_libraries(beamsift PRIVATE beamsift_config beamsift_io beamsift_machine CLI11::CLI11 PkgConfig::systemd)
