# The tests run the commands and the daemon through this too.
add_library(beamsift_app STATIC)
add_unit(beamsift_app service output page commands)
target_link_libraries(beamsift_app PUBLIC beamsift_library beamsift_products PRIVATE PkgConfig::systemd)

# The page is built in.
file(GLOB files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
foreach(path IN LISTS files)
  file(READ ${path} text)
  cmake_path(GET path FILENAME name)
  string(APPEND page_files "{\"${name}\", R\"page(${text})page\"},\n")
endforeach()
configure_file(page/page_files.hpp.in page_files.hpp @ONLY)
target_include_directories(beamsift_app SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS commands/command_line/*.cpp)
add_executable(beamsift ${sources})
target_link_libraries(beamsift PRIVATE beamsift_app CLI11::CLI11)
# No sample passes through this code, so it is not worth the time that full optimising takes. -O0 would slow the whole
# program, since the linker keeps these units' copies of the templates that others use too.
target_compile_options(beamsift_app PRIVATE -O1)
target_compile_options(beamsift PRIVATE -O1)
