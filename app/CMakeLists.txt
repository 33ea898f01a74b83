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
  page_routes.cpp
  products.cpp
  routes.cpp
  searcher.cpp
  spead_plan.cpp
  supervisor.cpp
  terminal.cpp)
target_link_libraries(beamsift_app PUBLIC beamsift_config beamsift_cpu beamsift_gpu beamsift_products PRIVATE PkgConfig::systemd)

# The page is built in.
foreach(type html css js)
  file(READ page/page.${type} page_${type})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.${type})
endforeach()
configure_file(page/page_files.hpp.in page_files.hpp @ONLY)
target_include_directories(beamsift_app SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(BEAMSIFT_CUDA)
  target_compile_definitions(beamsift_app PRIVATE BEAMSIFT_CUDA)
endif()

add_executable(beamsift
  bench.cpp
  cadence.cpp
  cadence_report.cpp
  candidates.cpp
  check.cpp
  flags.cpp
  info.cpp
  main.cpp
  merge.cpp
  options.cpp
  plot.cpp
  plot_cadences.cpp
  search.cpp
  send.cpp
  serve.cpp
  simulate.cpp
  simulate_pulses.cpp
  simulate_tones.cpp
  view.cpp
  workloads.cpp)
target_link_libraries(beamsift PRIVATE beamsift_app CLI11::CLI11)
set_target_properties(beamsift beamsift_app PROPERTIES UNITY_BUILD_BATCH_SIZE 20)
