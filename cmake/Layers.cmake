# Folders are layers. The source tree is on no include path: a target sees a folder's headers only
# through a "view", a folder of links in the build tree. So an include against the order in
# docs/architecture.md does not compile.

set(CUBBY_WARNINGS -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 12)
  # These warn where an initialiser names its last fields, and not its first.
  list(APPEND CUBBY_WARNINGS -Wno-missing-field-initializers)
endif()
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

# cubby_layers(NAME TOP FOLDERS folder... [LIBRARIES target...] [PACKAGES package...]) makes the
# static library NAME from TOP/folder/*.c. A folder can include its own headers, those of the
# folders before it in the list, and those of the LIBRARIES and pkg-config PACKAGES. Whatever links
# NAME sees all of these. Each folder is compiled as the object library NAME_folder, which is the
# target for a definition or a generated source that only this folder needs.
function(cubby_layers name top)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "" "FOLDERS;LIBRARIES;PACKAGES")
  add_library(${name} STATIC)
  target_link_libraries(${name} PUBLIC ${ARG_LIBRARIES})
  cubby_use(${name} ${ARG_PACKAGES})
  set(visible "")
  foreach(folder ${ARG_FOLDERS})
    if(NOT IS_DIRECTORY ${PROJECT_SOURCE_DIR}/${top}/${folder})
      message(FATAL_ERROR "${name}: there is no folder ${top}/${folder}")
    endif()
    set(part ${name}_${folder})
    set(view ${PROJECT_BINARY_DIR}/layers/${part})
    list(APPEND visible ${folder})
    # A link that an earlier order left would keep a backward include compiling.
    file(REMOVE_RECURSE ${view})
    file(MAKE_DIRECTORY ${view}/${top})
    foreach(link ${visible})
      file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${top}/${link} ${view}/${top}/${link} SYMBOLIC)
    endforeach()

    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${top}/${folder}/*.c)
    if(sources)
      add_library(${part} OBJECT ${sources})
      target_include_directories(${part} PRIVATE ${view})
      target_compile_options(${part} PRIVATE ${CUBBY_WARNINGS})
      target_link_libraries(${part} PUBLIC ${ARG_LIBRARIES})
      cubby_use(${part} ${ARG_PACKAGES})
      target_sources(${name} PRIVATE $<TARGET_OBJECTS:${part}>)
    endif()
  endforeach()
  target_include_directories(${name} PUBLIC ${view})
endfunction()

# cubby_program(NAME SOURCE...) makes an executable in bin/.
function(cubby_program name)
  add_executable(${name} ${ARGN})
  if(CUBBY_SANITIZE MATCHES address)
    target_sources(${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/asan_options.c)
  endif()
  target_compile_options(${name} PRIVATE ${CUBBY_WARNINGS})
endfunction()
