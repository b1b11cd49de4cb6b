# Installs the program with its libraries, so that it outlives the environment that built it.
set(binaries reprise ${ggml_libraries})
if(APPLE)
  set(origin @loader_path)
else()
  set(origin $ORIGIN)
endif()
set(libraries ${CMAKE_INSTALL_BINDIR}/${library_folder})
cmake_path(NORMAL_PATH libraries)
set_target_properties(${binaries} PROPERTIES INSTALL_RPATH ${origin}/${library_folder})
if(ggml_libraries)
  set_target_properties(${ggml_libraries} PROPERTIES INSTALL_RPATH ${origin})
endif()
if(LINUX)
  # The older RPATH also serves the libraries' own needs, which RUNPATH does not.
  target_link_options(reprise PRIVATE LINKER:--disable-new-dtags)
  # conda's compilers put this folder after CMake's padding of colons, where CMake may misread it.
  cmake_path(GET XXHASH_LIBRARY PARENT_PATH environment)
  set_property(TARGET ${binaries} APPEND PROPERTY BUILD_RPATH ${environment})
endif()

# conda's libraries have search paths such as $ORIGIN/., of which newer CMakes warn.
install(CODE "if(POLICY CMP0207)\n  cmake_policy(SET CMP0207 NEW)\nendif()")

install(TARGETS ${binaries}
  RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR}
  LIBRARY DESTINATION ${libraries} NAMELINK_SKIP
  ARCHIVE COMPONENT development EXCLUDE_FROM_ALL
  PUBLIC_HEADER DESTINATION include COMPONENT development EXCLUDE_FROM_ALL)

# The C library and GPU drivers must be those of the machine that runs the program. What is not
# found for Windows is Windows's own.
list(TRANSFORM ggml_libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE ggml_files)
string(CONFIGURE [[
  set(CMAKE_OBJDUMP "@CMAKE_OBJDUMP@")
  if("@MINGW@")
    set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM windows+pe)
    set(CMAKE_GET_RUNTIME_DEPENDENCIES_TOOL objdump)
    set(for_windows DIRECTORIES @REPRISE_DLL_FOLDERS@ UNRESOLVED_DEPENDENCIES_VAR of_windows)
  endif()
  set(ggml_files "@ggml_files@")
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:reprise>" MODULES ${ggml_files}
    RESOLVED_DEPENDENCIES_VAR needed CONFLICTING_DEPENDENCIES_PREFIX twice ${for_windows}
    PRE_EXCLUDE_REGEXES "^libcuda\\.so" "^api-ms-" "^ext-ms-" "^vcruntime" "ggml"
    POST_EXCLUDE_REGEXES "^(/usr)?/lib" "^/System/" "^/opt/rocm")
  if("@MINGW@") # DLLs ask for it in capitals, which CMake does not find on Linux
    find_file(vcruntime vcruntime140.dll PATHS @REPRISE_DLL_FOLDERS@ NO_DEFAULT_PATH REQUIRED)
    list(APPEND needed ${vcruntime})
  endif()
  foreach(name IN LISTS twice_FILENAMES)
    list(GET twice_${name} 0 first)
    list(APPEND needed ${first})
  endforeach()
  set(folder "${CMAKE_INSTALL_PREFIX}/@libraries@")
  file(INSTALL ${needed} DESTINATION ${folder} TYPE SHARED_LIBRARY FOLLOW_SYMLINK_CHAIN)
  file(WRITE "@PROJECT_BINARY_DIR@/bundled.txt" "${needed}") # for tools/licences.py

  # Nine tenths of conda's C++ library is debugging information.
  file(GLOB runtime "$ENV{DESTDIR}${folder}/libstdc++.so.*.*" "$ENV{DESTDIR}${folder}/libstdc++*.dll")
  if(runtime)
    execute_process(COMMAND "@CMAKE_STRIP@" ${runtime} COMMAND_ERROR_IS_FATAL ANY)
  endif()

  # conda's compilers add their own folder to the RPATH, and CMake would leave it there.
  if("@LINUX@")
    file(RPATH_SET FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/@CMAKE_INSTALL_BINDIR@/reprise"
      NEW_RPATH "$ORIGIN/@library_folder@")
    foreach(file IN LISTS ggml_files)
      cmake_path(GET file FILENAME name)
      file(RPATH_SET FILE "$ENV{DESTDIR}${folder}/${name}" NEW_RPATH "$ORIGIN")
    endforeach()
  endif()
]] script @ONLY)
install(CODE "${script}")
