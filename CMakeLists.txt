cmake_minimum_required(VERSION 3.21)
project(ferv VERSION 0.1.0 LANGUAGES C)

option(FERV_TESTS "Build the unit tests" OFF)
option(FERV_WERROR "Treat warnings as errors" OFF)
option(FERV_FUZZ "Build the fuzzer, with clang" OFF)
set(FERV_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
                    -fno-strict-aliasing $<$<BOOL:${FERV_WERROR}>:-Werror>)

# It runs inside other programs, so it takes no sanitizer. ferv carries it within itself.
file(GLOB PRELOAD_SOURCES CONFIGURE_DEPENDS preload/*.c)
add_library(ferv-heap MODULE ${PRELOAD_SOURCES} src/capture/heap/heap_program.c)
target_include_directories(ferv-heap PRIVATE src)
target_compile_definitions(ferv-heap PRIVATE _GNU_SOURCE)
target_compile_options(ferv-heap PRIVATE -O2 -g0 -fno-omit-frame-pointer -fvisibility=hidden -fno-builtin
                                         -U_FORTIFY_SOURCE -fno-lto -ftls-model=initial-exec $<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    target_compile_options(ferv-heap PRIVATE -mno-outline-atomics) # which ask glibc about the CPU
endif()
# musl, and any older glibc, must be able to load it: so it is linked to a libc that is only a name, and asks for no
# version of any symbol.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
add_library(libc-name SHARED ${CMAKE_BINARY_DIR}/empty.c)
set_target_properties(libc-name PROPERTIES NO_SONAME TRUE)
target_link_options(libc-name PRIVATE -nostdlib -Wl,-soname,libc.so.6)
set_target_properties(ferv-heap PROPERTIES SKIP_BUILD_RPATH TRUE)
add_dependencies(ferv-heap libc-name)
target_link_libraries(ferv-heap PRIVATE -nostdlib -Wl,-z,now,-z,undefs,-Bsymbolic,--no-as-needed $<TARGET_FILE:libc-name> gcc)
set_source_files_properties(src/capture/heap/heap_link.c PROPERTIES
                            OBJECT_DEPENDS ${CMAKE_BINARY_DIR}/libferv-heap.so)

# What `doctor --self-test` profiles. It is carried likewise, so that stripping ferv leaves its names.
add_executable(ferv-subject subject/subject.c)
target_include_directories(ferv-subject PRIVATE src)
target_compile_definitions(ferv-subject PRIVATE _GNU_SOURCE)
target_compile_options(ferv-subject PRIVATE -O2 -g0 -fomit-frame-pointer -fasynchronous-unwind-tables)
target_link_libraries(ferv-subject PRIVATE pthread -rdynamic)
set_source_files_properties(src/capture/process/subject.c PROPERTIES
                            OBJECT_DEPENDS ${CMAKE_BINARY_DIR}/ferv-subject)

if(FERV_SANITIZE)
    add_compile_options(-fsanitize=${FERV_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${FERV_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf libzstd liblzma libdeflate
                  libtraceevent ncursesw libbpf>=1.0)
find_library(ZYDIS Zydis REQUIRED)
find_library(IBERTY iberty REQUIRED)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER SOURCES EXCLUDE REGEX "/src/cli/main\\.c$")
add_library(ferv_core STATIC ${SOURCES})
target_include_directories(ferv_core PUBLIC src)
target_compile_options(ferv_core PRIVATE -Wa,-I${CMAKE_BINARY_DIR} -Wa,-I${CMAKE_SOURCE_DIR})
file(GLOB WEB_FILES CONFIGURE_DEPENDS web/*)
set_source_files_properties(src/view/html/page.c PROPERTIES OBJECT_DEPENDS "${WEB_FILES}")
add_subdirectory(bpf)
set_source_files_properties(src/capture/bpf/bpf_unit.c PROPERTIES OBJECT_DEPENDS "${BPF_OBJECTS}")
add_dependencies(ferv_core ferv-heap ferv-subject ferv-bpf)
target_compile_definitions(ferv_core PUBLIC _GNU_SOURCE FERV_VERSION="${PROJECT_VERSION}")
target_link_libraries(ferv_core PUBLIC PkgConfig::LIBRARIES ${ZYDIS} ${IBERTY} Threads::Threads m
                                       ${CMAKE_DL_LIBS})

add_executable(ferv src/cli/main.c)
target_link_libraries(ferv PRIVATE ferv_core)
add_subdirectory(packaging)

# For the benchmark and the tests.
add_executable(feed EXCLUDE_FROM_ALL tests/feed/feed.c)
target_link_libraries(feed PRIVATE ferv_core)

if(FERV_TESTS)
    set_target_properties(feed PROPERTIES EXCLUDE_FROM_ALL FALSE)
    add_executable(compare_walks tests/feed/compare_walks.c)
    target_link_libraries(compare_walks PRIVATE ferv_core)
    enable_testing()
    pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
    file(GLOB UNIT_TESTS CONFIGURE_DEPENDS tests/unit/test_*.c)
    foreach(source ${UNIT_TESTS})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE ferv_core PkgConfig::CMOCKA)
        set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY unit)
        add_test(NAME ${name} COMMAND ${name})
    endforeach()
endif()

if(FERV_FUZZ)
    file(GLOB FUZZ_SOURCES CONFIGURE_DEPENDS tests/fuzz/*.c)
    add_executable(fuzz ${FUZZ_SOURCES})
    target_link_libraries(fuzz PRIVATE ferv_core -fsanitize=fuzzer)
endif()
