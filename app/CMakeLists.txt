# The tests run the daemon and choose their back ends through this too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX /command_line/)
add_library(beamsift_app STATIC ${sources})
target_link_libraries(beamsift_app PUBLIC beamsift_library beamsift_products PRIVATE PkgConfig::systemd)

# The page is built in.
foreach(type html css js)
  file(READ page/page.${type} page_${type})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.${type})
endforeach()
configure_file(page/page_files.hpp.in page_files.hpp @ONLY)
target_include_directories(beamsift_app SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS commands/command_line/*.cpp)
add_executable(beamsift ${sources})
target_link_libraries(beamsift PRIVATE beamsift_app CLI11::CLI11)
set_target_properties(beamsift beamsift_app PROPERTIES UNITY_BUILD_BATCH_SIZE 20)
