# What `cmake --install` gives: the program, its documents and its shared libraries.
option(REPRISE_BUNDLE "Install copies of the shared libraries that are not the system's own" ON)

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/README.md
  ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC)
reprise_fetch_marked(marked)
install(FILES ${marked}/LICENSE TYPE DOC RENAME LICENSE.marked)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
if(LINUX)
  install(FILES ${PROJECT_SOURCE_DIR}/packaging/reprise.service
    DESTINATION ${CMAKE_INSTALL_DATADIR}/reprise)
endif()

if(REPRISE_BUNDLE OR REPRISE_PORTABLE)
  include(${CMAKE_CURRENT_LIST_DIR}/bundle.cmake)
else()
  set_target_properties(reprise PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS reprise)
endif()
