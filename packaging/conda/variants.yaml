c_compiler_version:
  - if: linux
    then: "14"
    else: "19"
cxx_compiler_version:
  - if: linux
    then: "14"
    else: "19"
c_stdlib:
  - if: linux
    then: sysroot
    else: macosx_deployment_target
c_stdlib_version:
  - if: linux
    then: "2.28"
    else: "13.3"
