/* A file that is built into the program. CMakeLists.txt tells the assembler where to look. */
#pragma once

/* Defines `name`, which a NUL follows, and `name_end`. */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n" #name "_end: .byte 0\n"      \
            ".popsection");                                                                        \
    extern const char name[] __attribute__((visibility("hidden"))),                                \
        name##_end[] __attribute__((visibility("hidden")))
