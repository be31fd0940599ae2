#include "capture/bpf/bpf_unit.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/capability.h"
#include "base/embed.h"

#define LOG_SIZE (4 * MIB) /* untouched, unless there is a refusal */
#define NOT_BUILT "this ferv was built without clang"

EMBED(gate_object, "bpf/gate.bpf.o");
EMBED(reader_object, "bpf/reader.bpf.o");
EMBED(trace_object, "bpf/trace.bpf.o");
EMBED(walker_object, "bpf/walker.bpf.o");

static const struct {
    const char *name, *start, *end;
} objects[] = {
    [UNIT_GATE] = {"ferv_gate", gate_object, gate_object_end},
    [UNIT_READER] = {"ferv_reader", reader_object, reader_object_end},
    [UNIT_TRACE] = {"ferv_trace", trace_object, trace_object_end},
    [UNIT_WALKER] = {"ferv_walker", walker_object, walker_object_end},
};

/* There may be no /proc to ask. */
static u64 own_capabilities(void)
{
    struct __user_cap_data_struct halves[2] = {0};
    syscall(SYS_capget, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, halves);
    return (u64)halves[1].effective << 32 | halves[0].effective;
}

const char *bpf_unit_obstacle(void)
{
    u64 own = own_capabilities(), both = BIT(CAP_BPF) | BIT(CAP_PERFMON);
    if (objects[0].start == objects[0].end)
        return NOT_BUILT;
    return (own & BIT(CAP_SYS_ADMIN)) || (own & both) == both ? NULL
           : kernel_has_perfmon() ? "BPF takes root, or CAP_BPF with CAP_PERFMON"
                                  : "BPF takes root";
}

struct error *bpf_unit_open(struct bpf_unit *unit, enum bpf_unit_name name, const void *settings,
                            size_t size)
{
    *unit = (struct bpf_unit){.log = xzalloc(1, LOG_SIZE)};
    if (objects[name].start == objects[name].end)
        return error_new(NOT_BUILT);
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = objects[name].name,
                .kernel_log_buf = unit->log, .kernel_log_size = LOG_SIZE);
    libbpf_set_print(NULL);
    unit->object = bpf_object__open_mem(
        objects[name].start, (size_t)(objects[name].end - objects[name].start), &options);
    if (!unit->object ||
        (settings && bpf_map__set_initial_value(bpf_unit_map(unit, ".rodata"), settings, size)))
        return error_new("libbpf cannot read the program: %s", strerror(errno));
    return NULL;
}

struct error *bpf_unit_load(struct bpf_unit *unit)
{
    int cause = -bpf_object__load(unit->object);
    if (!cause)
        return NULL;
    if (*unit->log)
        return error_new("the kernel's verifier refused the program");
    return cause == EPERM || cause == EACCES ? error_new("BPF is not permitted here")
           : cause == ENOSYS                 ? error_new("this kernel has no BPF")
                             : error_new("the kernel refused the program: %s", strerror(cause));
}

void bpf_unit_explain(const struct bpf_unit *unit, struct error *error, const struct diag *diag,
                      bool is_verbose)
{
    if (!unit->log || !*unit->log)
        return;
    if (is_verbose) {
        diag_emit(diag, DIAG_LOG, "%s", unit->log);
    } else {
        AUTO_FREE char *message = error->message;
        error->message = xasprintf("%s (-v shows its log)", message);
    }
}

void bpf_unit_close(struct bpf_unit *unit)
{
    bpf_object__close(unit->object);
    free(unit->log);
    *unit = (struct bpf_unit){0};
}

struct bpf_map *bpf_unit_map(const struct bpf_unit *unit, const char *name)
{
    return bpf_object__find_map_by_name(unit->object, name);
}

struct bpf_program *bpf_unit_program(const struct bpf_unit *unit, const char *name)
{
    return bpf_object__find_program_by_name(unit->object, name);
}
