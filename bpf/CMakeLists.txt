# The programs that run in the kernel. Each *.bpf.c becomes an object that ferv carries within itself. Where no clang
# can compile them the objects are empty, and ferv says so when it wants one.
set(FERV_CLANG "" CACHE STRING "The clang that compiles BPF programs: empty to look for one, OFF for none")

set(names ${FERV_CLANG})
if(FERV_CLANG STREQUAL "")
    set(names clang)
    foreach(version RANGE 30 14 -1)
        list(APPEND names clang-${version})
    endforeach()
elseif(NOT FERV_CLANG)
    set(names)
endif()

# A vendor's clang may lack the target. It runs here, and so is never sought in a sysroot.
foreach(name ${names})
    unset(clang)
    find_program(clang ${name} NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
    execute_process(COMMAND ${clang} -target bpf -mcpu=v3 -S ${CMAKE_BINARY_DIR}/empty.c -o -
                    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(status EQUAL 0)
        set(HAS_BPF TRUE)
        break()
    endif()
endforeach()

if(HAS_BPF)
    message(STATUS "BPF programs are compiled by ${clang}")
    # -g gives the BTF that libbpf needs, and DWARF that nothing reads.
    execute_process(COMMAND ${clang} -print-prog-name=llvm-strip OUTPUT_VARIABLE name OUTPUT_STRIP_TRAILING_WHITESPACE)
    find_program(strip NAMES ${name} llvm-strip NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
else()
    message(WARNING "No clang compiles for BPF here: this ferv will not unwind in the kernel, or trace with BPF. "
                    "Install clang, or name one with -DFERV_CLANG=PATH.")
endif()

# The headers are those of ferv's own compiler, which may be for another machine.
set(flags -target bpf -mcpu=v3 -std=gnu17 -ffreestanding -nostdlibinc -O2 -g -Wall -Wextra -I${CMAKE_SOURCE_DIR}/src)
if(FERV_WERROR)
    list(APPEND flags -Werror)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    list(APPEND flags -DFOR_ARM64)
endif()
foreach(folder ${LIBRARIES_INCLUDE_DIRS} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
    list(APPEND flags -idirafter ${folder})
endforeach()
list(JOIN flags "\n" lines)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/compile_flags.txt "${lines}\n") # for clang-tidy

# No object names a folder of this machine. From the root of the source, clang still finds each line's text, which the
# verifier's log quotes.
list(APPEND flags -fdebug-compilation-dir=. -ffile-prefix-map=${CMAKE_SOURCE_DIR}/=)
if(CMAKE_SYSROOT)
    list(APPEND flags -ffile-prefix-map=${CMAKE_SYSROOT}=)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.bpf.c)
foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
    if(HAS_BPF)
        add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
                           COMMAND ${clang} ${flags} -MD -MF ${object}.d -c ${source} -o ${object} VERBATIM)
    else()
        add_custom_command(OUTPUT ${object} COMMAND ${CMAKE_COMMAND} -E rm -f ${object}
                           COMMAND ${CMAKE_COMMAND} -E touch ${object} VERBATIM)
    endif()
    if(strip)
        add_custom_command(OUTPUT ${object} APPEND COMMAND ${strip} --strip-debug ${object})
    endif()
    list(APPEND objects ${object})
endforeach()
add_custom_target(ferv-bpf DEPENDS ${objects})
set(BPF_OBJECTS ${objects} PARENT_SCOPE)
set(HAS_BPF ${HAS_BPF} PARENT_SCOPE)
