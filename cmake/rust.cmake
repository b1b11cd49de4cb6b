# The crate in rust/, as the target reprise_rust.
find_program(CARGO cargo REQUIRED)
set(REPRISE_CARGO_DIR ${PROJECT_SOURCE_DIR}/build/cargo CACHE PATH
  "Where cargo builds. All presets share it, so the crate is compiled once.")

set(crate ${PROJECT_SOURCE_DIR}/rust)
set(archive ${REPRISE_CARGO_DIR}/${REPRISE_RUST_TARGET}/release/libreprise_rust.a)
cmake_path(NORMAL_PATH archive)
set(build ${CARGO} build)
if(REPRISE_RUST_TARGET)
  # conda-forge has no standard library for MinGW, but has its source. It needs MinGW's dlltool.
  cmake_path(GET CARGO PARENT_PATH tools)
  set(build ${CMAKE_COMMAND} -E env RUSTC_BOOTSTRAP=1 --modify PATH=path_list_prepend:${tools}
    ${build} -Zbuild-std --target ${REPRISE_RUST_TARGET})
endif()
file(GLOB crate_sources CONFIGURE_DEPENDS ${crate}/src/*.rs)

# The stamp is this build folder's own, so that a second preset leaves the shared archive as it is.
add_custom_command(
  OUTPUT rust.stamp
  BYPRODUCTS ${archive}
  COMMAND ${build} --quiet --release
    --manifest-path ${crate}/Cargo.toml --target-dir ${REPRISE_CARGO_DIR}
  COMMAND ${CMAKE_COMMAND} -E touch rust.stamp
  DEPENDS ${crate}/Cargo.toml ${crate_sources}
  COMMENT "Building the Rust crate"
  VERBATIM)
add_custom_target(rust_crate DEPENDS rust.stamp)

add_library(reprise_rust STATIC IMPORTED GLOBAL)
add_dependencies(reprise_rust rust_crate)
set_target_properties(reprise_rust PROPERTIES IMPORTED_LOCATION ${archive})
target_include_directories(reprise_rust INTERFACE ${crate})
target_link_libraries(reprise_rust INTERFACE
  Threads::Threads ${CMAKE_DL_LIBS}
  "$<$<PLATFORM_ID:Darwin>:-framework CoreFoundation>"
  "$<$<PLATFORM_ID:Windows>:ntdll;userenv;ws2_32>")
