# marked, the page's Markdown parser. npm downloads its package, and runs none of it.
set(REPRISE_MARKED_ARCHIVE "" CACHE FILEPATH "The pinned package of marked, to use in place of npm")

# Gives the folder that holds marked.js and its LICENSE.
function(reprise_fetch_marked result)
  set(version 18.4.4)
  set(sha256 b898c1a4e6ffe46070b9ce2463947c11fa1a0d6c7b4fd532be280fa909cef3d1)
  set(folder ${PROJECT_BINARY_DIR}/marked-${version})
  set(${result} ${folder} PARENT_SCOPE)
  if(EXISTS ${folder}/marked.js)
    return()
  endif()

  file(MAKE_DIRECTORY ${folder})
  set(archive ${REPRISE_MARKED_ARCHIVE})
  if(NOT archive)
    find_program(npm npm REQUIRED NO_CACHE)
    execute_process(
      COMMAND ${npm} pack marked@${version} --ignore-scripts --prefer-offline --loglevel=error
      WORKING_DIRECTORY ${folder} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
    set(archive ${folder}/marked-${version}.tgz)
  endif()
  file(SHA256 ${archive} found)
  if(NOT found STREQUAL sha256)
    message(FATAL_ERROR "${archive} is not marked ${version}: its SHA-256 is ${found}, not ${sha256}")
  endif()

  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${folder})
  file(COPY_FILE ${folder}/package/LICENSE ${folder}/LICENSE)
  # The source map is not served.
  file(READ ${folder}/package/lib/marked.esm.js module)
  string(REPLACE "//# sourceMappingURL=marked.esm.js.map" "" module "${module}")
  file(WRITE ${folder}/marked.js "${module}")
endfunction()
