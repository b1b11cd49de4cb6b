# Installs the program with its libraries, so that it outlives the environment that built it.
set(libraries lib/reprise)
file(RELATIVE_PATH from_program /${CMAKE_INSTALL_BINDIR} /${libraries})
if(WIN32)
  set(libraries ${CMAKE_INSTALL_BINDIR})
elseif(APPLE)
  set_target_properties(reprise PROPERTIES INSTALL_RPATH @loader_path/${from_program})
else()
  set_target_properties(reprise PROPERTIES INSTALL_RPATH $ORIGIN/${from_program})
  # The older RPATH also serves the libraries' own needs, which RUNPATH does not.
  target_link_options(reprise PRIVATE LINKER:--disable-new-dtags)
endif()

# conda's libraries have search paths such as $ORIGIN/., of which newer CMakes warn.
install(CODE "if(POLICY CMP0207)\n  cmake_policy(SET CMP0207 NEW)\nendif()")

# The C library and GPU drivers must be those of the machine that runs the program.
install(TARGETS reprise
  RUNTIME_DEPENDENCIES
    PRE_EXCLUDE_REGEXES "^libcuda\\.so" "^api-ms-" "^ext-ms-"
    POST_EXCLUDE_REGEXES "^(/usr)?/lib" "^/System/" "^/opt/rocm" "[Ss]ystem32"
  RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR}
  LIBRARY DESTINATION ${libraries})

if(NOT LINUX)
  return()
endif()

# conda's compilers add their own folder to the RPATH, and CMake would leave it there.
install(CODE "
  file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/reprise\"
    NEW_RPATH \"\$ORIGIN/${from_program}\")")

# Nine tenths of conda's C++ library is debugging information.
install(CODE "
  file(GLOB runtime \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${libraries}/libstdc++.so.*.*\")
  if(runtime)
    execute_process(COMMAND \"${CMAKE_STRIP}\" \${runtime} COMMAND_ERROR_IS_FATAL ANY)
  endif()")
