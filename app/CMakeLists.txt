# The tests run the daemon and choose their back ends through this too.
add_library(beamsift_app STATIC
  attempt.cpp
  daemon.cpp
  describe.cpp
  folder_input.cpp
  inputs.cpp
  machine.cpp
  memory_ledger.cpp
  monitor.cpp
  routes.cpp
  searcher.cpp
  spead_plan.cpp
  supervisor.cpp
  terminal.cpp)
target_link_libraries(beamsift_app PUBLIC beamsift_config beamsift_cpu beamsift_gpu beamsift_io PRIVATE PkgConfig::systemd)
if(BEAMSIFT_CUDA)
  target_compile_definitions(beamsift_app PRIVATE BEAMSIFT_CUDA)
endif()

add_executable(beamsift
  bench.cpp
  cadence.cpp
  cadence_report.cpp
  check.cpp
  flags.cpp
  info.cpp
  main.cpp
  options.cpp
  search.cpp
  send.cpp
  serve.cpp
  simulate.cpp
  simulate_pulses.cpp
  simulate_tones.cpp
  workloads.cpp)
target_link_libraries(beamsift PRIVATE beamsift_app CLI11::CLI11)
set_target_properties(beamsift beamsift_app PROPERTIES UNITY_BUILD_BATCH_SIZE 16)
