# The toolchain that builds for Windows on Linux. tools/archive.py gets the folders that it names.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)

cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/..)
set(tools ${root}.conda-mingw/bin)
set(CMAKE_C_COMPILER ${tools}/x86_64-w64-mingw32-gcc)
set(CMAKE_CXX_COMPILER ${tools}/x86_64-w64-mingw32-g++)
set(CMAKE_RC_COMPILER ${tools}/x86_64-w64-mingw32-windres)
set(CARGO ${tools}/cargo)
set(REPRISE_RUST_TARGET x86_64-pc-windows-gnu)

set(CMAKE_FIND_ROOT_PATH ${root}.conda-win-64/Library ${root}.conda-vulkan)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(REPRISE_DLL_FOLDERS
  ${root}.conda-mingw/x86_64-w64-mingw32/lib ${root}.conda-win-64/Library/bin)

set(windows "-D_WIN32_WINNT=0x0A00 -DNTDDI_VERSION=0x0A000007") # 10, version 1903
# GCC spills AVX registers to a stack that Windows does not align for them: its bug 54412.
set(CMAKE_C_FLAGS_INIT "${windows} -Wa,-muse-unaligned-vector-move")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -Wa,-mbig-obj")
# MinGW's OpenMP sleeps at every barrier, of which a token has hundreds. ggml's own threads spin.
set(GGML_OPENMP OFF CACHE BOOL "" FORCE)
# The limits on nesting assume Linux's stack of 8 MiB. This is every thread's.
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,--stack,8388608)

# vulkan-1.dll comes with the GPU's driver. Linking needs only its functions' names.
if(REPRISE_BACKEND STREQUAL vulkan AND NOT Vulkan_LIBRARY)
  file(READ ${root}.conda-vulkan/include/vulkan/vulkan_core.h header)
  string(REGEX MATCHALL "VKAPI_CALL vk[A-Za-z0-9]+" functions "${header}")
  list(TRANSFORM functions REPLACE "VKAPI_CALL " "\n")
  file(WRITE ${CMAKE_BINARY_DIR}/vulkan-1.def "LIBRARY vulkan-1.dll\nEXPORTS" ${functions} "\n")
  execute_process(COMMAND ${tools}/x86_64-w64-mingw32-dlltool -d vulkan-1.def -l libvulkan-1.a
    WORKING_DIRECTORY ${CMAKE_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)
  set(Vulkan_LIBRARY ${CMAKE_BINARY_DIR}/libvulkan-1.a CACHE FILEPATH "")
endif()
