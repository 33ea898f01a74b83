find_package(Catch2 REQUIRED)

add_subdirectory(fuzz)

file(GLOB sources CONFIGURE_DEPENDS search/*.cpp support/*.cpp unit/*.cpp)
add_executable(beamsift_tests ${sources})
target_link_libraries(beamsift_tests PRIVATE beamsift_app Catch2::Catch2)
# Catch2's macros are slow to optimise.
target_compile_options(beamsift_tests PRIVATE -O1)
set_target_properties(beamsift_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 18)
# Catch2 2 has its implementation compiled by the first include of this file.
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)

add_test(NAME cpu COMMAND beamsift_tests)
add_test(NAME gpu COMMAND beamsift_tests "[backend]~[.],[agreement]")
add_test(NAME recordings COMMAND beamsift_tests "[recordings]")
set_tests_properties(recordings PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
set_tests_properties(cpu PROPERTIES ENVIRONMENT BEAMSIFT_TEST_BACKEND=cpu)
set_tests_properties(gpu PROPERTIES ENVIRONMENT BEAMSIFT_TEST_BACKEND=gpu SKIP_RETURN_CODE 77)
