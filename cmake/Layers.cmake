# Each top-level folder is a layer. A target sees a layer's headers only by linking one of its
# libraries, so an include against the direction in docs/architecture.md does not compile.

set(CUBBY_WARNINGS -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
if(CUBBY_WERROR)
  list(APPEND CUBBY_WARNINGS -Werror)
endif()

# cubby_library(NAME LAYER SOURCE...) makes a static library that exports "LAYER/*.h".
function(cubby_library name layer)
  set(view ${PROJECT_BINARY_DIR}/layers/${layer})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${layer} ${view}/${layer} SYMBOLIC)
  add_library(${name} STATIC ${ARGN})
  target_include_directories(${name} PUBLIC ${view})
  target_compile_options(${name} PRIVATE ${CUBBY_WARNINGS})
endfunction()

# cubby_program(NAME SOURCE...) makes an executable in bin/.
function(cubby_program name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE ${CUBBY_WARNINGS})
endfunction()

# cubby_use(TARGET PACKAGE...) links pkg-config packages by name rather than by file, which leaves
# the choice between the static and the shared library to the program.
function(cubby_use target)
  foreach(package ${ARGN})
    pkg_check_modules(PKG_${package} REQUIRED ${package})
    target_include_directories(${target} SYSTEM PUBLIC ${PKG_${package}_INCLUDE_DIRS})
    target_link_directories(${target} PUBLIC ${PKG_${package}_LIBRARY_DIRS})
    target_link_libraries(${target} PUBLIC ${PKG_${package}_LIBRARIES})
  endforeach()
endfunction()
