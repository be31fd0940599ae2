#include "capture/probes/hits.h"

#include "capture/permits.h"
#include "capture/sampling.h"

static u64 bit_of(const struct arch *arch, u8 dwarf_register)
{
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        if (arch->sample_to_dwarf[i] == dwarf_register)
            return BIT(i);
    return 0;
}

static u64 mask_of(const struct arch *arch)
{
    return bit_of(arch, arch->sp) | bit_of(arch, arch->goroutine_register) |
           (arch->has_link_register ? bit_of(arch, arch->return_address) : 0);
}

struct perf_event_attr probe_hit_attr(const struct arch *arch)
{
    struct event event = {.attr = event_dummy()};
    sampling_configure(&(struct sampling){.period = 1}, 0, &event);
    event.attr.disabled = 0;
    event.attr.sample_type |= PERF_SAMPLE_REGS_USER;
    event.attr.sample_regs_user = mask_of(arch);
    if (!arch->has_link_register) {
        event.attr.sample_type |= PERF_SAMPLE_STACK_USER;
        event.attr.sample_stack_user = sizeof(u64);
    }
    return event.attr;
}

static u64 value_of(const struct arch *arch, const struct sample *sample, u8 dwarf_register)
{
    u64 below = mask_of(arch) & (bit_of(arch, dwarf_register) - 1);
    return words_at(sample->registers, (size_t)__builtin_popcountll(below));
}

bool probe_hit_read(const struct arch *arch, const struct sample *sample, struct probe_hit *hit)
{
    if (sample->registers_abi != PERF_SAMPLE_REGS_ABI_64)
        return false;
    u64 back = arch->has_link_register             ? value_of(arch, sample, arch->return_address)
               : sample->stack_size == sizeof(u64) ? load_u64(sample->stack, false)
                                                   : 0;
    *hit = (struct probe_hit){value_of(arch, sample, arch->sp), back & arch->pointer_mask,
                              value_of(arch, sample, arch->goroutine_register)};
    return true;
}
