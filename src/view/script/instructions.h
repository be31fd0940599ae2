/* The bytes of the instruction at each location, found once. */
#pragma once

#include "arch/arch.h"
#include "profile/locations.h"

struct located_instruction {
    u32 key; /* the location */
    u8 size; /* 0 if its code is not at hand */
    u8 bytes[INSTRUCTION_MAX_SIZE];
};

/* A zeroed one is empty. */
typedef TABLE(struct located_instruction) located_instructions;

/* `arch` is the recording's, and may be NULL. Valid until the next call. */
const struct located_instruction *instruction_at(located_instructions *known,
                                                 const struct locations *locations, u32 location,
                                                 const struct arch *arch);
