# The programs that run in the kernel. Each *.bpf.c becomes an object that ferv carries within itself. Where no clang
# can compile them the objects are empty, and ferv says so when it wants one.
find_program(FERV_CLANG NAMES clang DOC "The compiler of BPF programs; OFF for none")

set(flags -target bpf -mcpu=v3 -std=gnu17 -ffreestanding -O2 -g -Wall -Wextra $<$<BOOL:${FERV_WERROR}>:-Werror>
          -ffile-prefix-map=${CMAKE_SOURCE_DIR}/= -ffile-prefix-map=${CMAKE_CURRENT_BINARY_DIR}=. -I${CMAKE_SOURCE_DIR}/src)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    list(APPEND flags -DFOR_ARM64)
endif()
foreach(folder ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} ${LIBRARIES_INCLUDE_DIRS})
    list(APPEND flags -idirafter ${folder})
endforeach()

set(status 1)
if(FERV_CLANG)
    execute_process(COMMAND ${FERV_CLANG} -target bpf -mcpu=v3 -c ${CMAKE_BINARY_DIR}/empty.c -o /dev/null
                    RESULT_VARIABLE status ERROR_QUIET)
endif()
if(NOT status EQUAL 0)
    message(WARNING "No clang compiles for BPF here: this ferv will not unwind in the kernel, or trace with BPF.")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.bpf.c)
foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
    if(status EQUAL 0)
        add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
                           COMMAND ${FERV_CLANG} ${flags} -MD -MF ${object}.d -c ${source} -o ${object}
                           COMMAND_EXPAND_LISTS VERBATIM)
    else()
        add_custom_command(OUTPUT ${object} COMMAND ${CMAKE_COMMAND} -E copy /dev/null ${object})
    endif()
    list(APPEND objects ${object})
endforeach()
add_custom_target(ferv-bpf DEPENDS ${objects})
set(BPF_OBJECTS ${objects} PARENT_SCOPE)
