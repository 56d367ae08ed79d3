# What `cmake --install` puts under the prefix. It writes nothing to /etc.

include(GNUInstallDirs)
set(ops ${PROJECT_SOURCE_DIR}/ops)
set(data ${CMAKE_INSTALL_DATADIR})

# cubby and cubbyd look for each other in their own folder.
install(TARGETS cubby cubbyctl cubbyd)

# The completions find their helper by a relative path.
install(PROGRAMS ${ops}/completion/complete DESTINATION ${data}/cubby)
install(FILES ${ops}/completion/words.awk DESTINATION ${data}/cubby)
install(FILES ${ops}/completion/cubby.zsh DESTINATION ${data}/zsh/site-functions RENAME _cubby)
foreach(program cubby cubbyctl cubbyd)
  install(FILES ${ops}/completion/cubby.bash DESTINATION ${data}/bash-completion/completions
          RENAME ${program})
  install(FILES ${ops}/completion/cubby.fish DESTINATION ${data}/fish/vendor_completions.d
          RENAME ${program}.fish)
endforeach()

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "No man pages: a cross build needs CMAKE_CROSSCOMPILING_EMULATOR for them")
else()
  file(GLOB generator CONFIGURE_DEPENDS ${ops}/man/generate ${ops}/man/*.awk)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man)
  foreach(page cubby.1 cubbyctl.1 cubbyd.8)
    string(REGEX MATCH "(.*)\\.(.)" _ ${page})
    set(output ${PROJECT_BINARY_DIR}/man/${page})
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${ops}/man/generate ${ops}/man/${page}.in ${output} ${CMAKE_CROSSCOMPILING_EMULATOR}
              $<TARGET_FILE:${CMAKE_MATCH_1}>
      DEPENDS ${CMAKE_MATCH_1} ${ops}/man/${page}.in ${generator}
      VERBATIM)
    install(FILES ${output} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${CMAKE_MATCH_2})
    list(APPEND man_pages ${output})
  endforeach()
  add_custom_target(man_pages ALL DEPENDS ${man_pages})
endif()

# The unit names the program, and `--prefix` may move that after the build.
install(CODE "
  get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
  get_filename_component(bin_dir \"${CMAKE_INSTALL_BINDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
  configure_file(\"${ops}/systemd/cubbyd.service.in\" \"${PROJECT_BINARY_DIR}/cubbyd.service\" @ONLY)")
install(FILES ${PROJECT_BINARY_DIR}/cubbyd.service DESTINATION lib/systemd/system)
install(FILES ${ops}/systemd/cubby.sysusers DESTINATION lib/sysusers.d RENAME cubby.conf)
install(FILES ${ops}/apparmor/cubbyd DESTINATION ${data}/cubby/apparmor)

install(FILES README.md CONTRIBUTING.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${ops}/systemd/cubbyd.conf DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
