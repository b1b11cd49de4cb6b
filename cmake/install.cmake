# What `cmake --install` and `cpack` give: the program, its documents and its shared libraries.
include(GNUInstallDirs)
option(REPRISE_BUNDLE "Install copies of the shared libraries that are not the system's own" ON)

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
reprise_fetch_marked(marked)
install(FILES ${marked}/LICENSE TYPE DOC RENAME LICENSE.marked)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/packaging/reprise.service
  DESTINATION ${CMAKE_INSTALL_DATADIR}/reprise)

if(REPRISE_BUNDLE)
  include(${CMAKE_CURRENT_LIST_DIR}/bundle.cmake)
else()
  set_target_properties(reprise PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS reprise)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME
  reprise-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
