#include <stdio.h>

#include "base/text.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(u8 *bytes, size_t size, size_t largest, unsigned seed);
const char *__lsan_default_suppressions(void);

/* libtraceevent loses a token when it gives up on a damaged format, where no caller can free it. */
const char *__lsan_default_suppressions(void)
{
    return "leak:^tep_parse_event$\n";
}

size_t LLVMFuzzerCustomMutator(u8 *bytes, size_t size, size_t largest, unsigned seed)
{
    const char *name = getenv("FUZZ_TARGET");
    return name && (text_equal(name, "interpreter")
                        ? mutate_interpreter(bytes, size, seed)
                        : text_equal(name, "vm") && mutate_vm(bytes, size, seed))
               ? size
               : LLVMFuzzerMutate(bytes, size, largest);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
    static const struct {
        const char *name;
        fuzz_target *run;
    } targets[] = {{"recording", fuzz_recording},
                   {"names", fuzz_names},
                   {"unwinder", fuzz_unwinder},
                   {"perf_map", fuzz_perf_map},
                   {"jitdump", fuzz_jitdump},
                   {"gmon", fuzz_gmon},
                   {"go_table", fuzz_go_table},
                   {"events", fuzz_events},
                   {"kernel_walker", fuzz_kernel_walker},
                   {"interpreter", fuzz_interpreter},
                   {"snapshot", fuzz_snapshot},
                   {"vm", fuzz_vm},
                   {"vm_snapshot", fuzz_vm_snapshot}};
    const char *name = getenv("FUZZ_TARGET");
    array_each (target, targets) {
        if (name && text_equal(name, target->name)) {
            target->run(bytes, size);
            return 0;
        }
    }
    fputs("FUZZ_TARGET names no target\n", stderr);
    abort();
}
