/* A target for each parser that ferv has. FUZZ_TARGET chooses one; tests/e2e/test_fuzz.py runs
 * them. */
#pragma once

#include "base/util.h"

typedef void fuzz_target(const u8 *bytes, size_t size);

fuzz_target fuzz_recording, fuzz_names, fuzz_unwinder, fuzz_perf_map, fuzz_jitdump, fuzz_gmon,
    fuzz_go_table, fuzz_events, fuzz_kernel_walker, fuzz_interpreter, fuzz_snapshot, fuzz_vm,
    fuzz_vm_snapshot;

/* Changes a few words where they are, some into pointers. Returns false to leave it to libFuzzer.
 */
bool mutate_interpreter(u8 *bytes, size_t size, unsigned seed);
bool mutate_vm(u8 *bytes, size_t size, unsigned seed);

size_t LLVMFuzzerMutate(u8 *bytes, size_t size, size_t largest);
