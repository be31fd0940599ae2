/* Lets the user's disassembler write the text of the instructions. */
#pragma once

#include "analysis/code/annotation.h"

/* `command` is for the shell. It is given a small ELF file, so the binary need not exist. */
struct error *objdump_retext(struct annotation *annotation, const struct arch *arch,
                             const char *command) MUST_CHECK;
