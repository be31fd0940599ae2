/* The runtimes that ferv knows. binary/runtime.h says what each provides. */
#pragma once

#include "runtime/interpreter/interpreter.h"
#include "runtime/vm/vm.h"

/* As image_create(), with the names and frames of whichever runtime the file has code of. */
struct image *runtime_image_create(struct search_site site, struct elf_file *file);

/* NULL unless the binary holds an interpreter. */
struct interpreter_code *runtime_detect_interpreter(struct image *image);
/* The same for a virtual machine. */
struct vm_build *runtime_detect_vm(struct image *image);
