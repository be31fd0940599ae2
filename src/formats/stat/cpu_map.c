#include "formats/stat/cpu_map.h"

#include "formats/stat/count_file.h"

static void read_cpu_mask(i32_vec *cpus, struct cursor *body)
{
    u16 words = cursor_u16(body);
    bool is_wide = cursor_u16(body) == sizeof(u64);
    i32 bits = is_wide ? 64 : 32;
    cursor_bytes(body, is_wide ? sizeof(u32) : 0);
    for (i32 i = 0; i < words && !body->failed; i++) {
        u64 word = is_wide ? cursor_u64(body) : cursor_u32(body);
        for (i32 bit = 0; bit < bits; bit++)
            if (word & BIT(bit))
                vec_push(cpus, i * bits + bit);
    }
}

void cpu_map_read(i32_vec *cpus, struct cursor *body)
{
    u16 kind = cursor_u16(body);
    if (kind == CPU_MAP_MASK) {
        read_cpu_mask(cpus, body);
        return;
    }
    u16 count = cursor_u16(body); /* of a range, whether -1 is among them */
    if (kind == CPU_MAP_RANGE) {
        i32 first = cursor_u16(body), last = cursor_u16(body);
        for (i32 cpu = first; cpu <= last && cpu != UINT16_MAX; cpu++)
            vec_push(cpus, cpu);
        return;
    }
    for (; count && !body->failed; count--) {
        u16 cpu = cursor_u16(body);
        if (cpu != UINT16_MAX)
            vec_push(cpus, cpu);
    }
}
