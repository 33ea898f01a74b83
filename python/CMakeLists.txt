find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# The module reads its settings with the command's own flags, so that the two cannot differ.
file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${sources} ${PROJECT_SOURCE_DIR}/app/commands/command_line/flags.cpp)
target_link_libraries(_core PRIVATE beamsift_app CLI11::CLI11)
target_compile_options(_core PRIVATE -O1)
# The module's copy of the CUDA runtime must not meet that of another module, such as PyTorch's.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(nanobind-static PROPERTIES COMPILE_OPTIONS -w UNITY_BUILD OFF)

install(TARGETS _core DESTINATION beamsift COMPONENT python)
install(TARGETS beamsift DESTINATION beamsift/bin COMPONENT python)
install(PROGRAMS command.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME beamsift COMPONENT python)
