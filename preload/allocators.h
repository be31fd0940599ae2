/* The wrappers that stand before each allocator's entry points, and pass every call on. */
#pragma once

/* Finds what the exported ones call. Nothing of libc need work yet. */
void allocators_find(void);
/* Puts the others in place, and tells the reporter whose code they stand before. */
void allocators_follow(void);
