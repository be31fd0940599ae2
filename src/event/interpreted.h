/*
 * Interpreted frames in a stack. Each has a made-up address, above all real ones of user code:
 *
 *     | 0 | language: 3 bits | function: 40 bits | line: 20 bits, or 0 |
 *
 * A function's number is a hash of its name, file and first line, so it is the same in every
 * process and recording. The lowest numbers are marks, which say something about the stack.
 */
#pragma once

#include "base/language.h"
#include "base/util.h"

#define INTERPRETED_LINE_BITS 20
#define INTERPRETED_LANGUAGE_SHIFT 60
#define INTERPRETED_LINES BIT(INTERPRETED_LINE_BITS)
#define INTERPRETED_FUNCTIONS BIT(INTERPRETED_LANGUAGE_SHIFT - INTERPRETED_LINE_BITS)
#define INTERPRETED_MARKS 256

/* The values of both are part of the file format. */
enum interpreted_kind {
    INTERPRETED_SCRIPT,  /* it has source */
    INTERPRETED_BUILTIN, /* it is in C, and named as scripts call it */
    INTERPRETED_MARK,
};

enum interpreted_mark {
    MARK_NONE,
    MARK_UNPAIRED, /* the frames below were sampled before those above were read, and may not belong
                    */
    MARK_MOVED_ON, /* in place of all frames: by the reading, the thread had stopped running */
    MARK_DAMAGED,  /* the same: they were torn, or could not be read */
    MARK_LOCK,     /* the frames below wait for the language's one lock */
    MARK_MONITOR,  /* or for one of Java's monitors */
    MARK_COLLECTOR,
    MARK_COMPILER,
    MARK_GONE, /* in place of one function, which had been moved or freed by the reading */
    MARK_COUNT,
};

struct interpreted_function {
    u64 address; /* of its line 0 */
    const char *name;
    const char *file; /* empty if it has none */
    u32 first_line;
    u8 kind;
};

static inline u64 interpreted_address(enum language language, u64 function)
{
    return (u64)language << INTERPRETED_LANGUAGE_SHIFT | function << INTERPRETED_LINE_BITS;
}

/* LANGUAGE_NONE for any other address. */
static inline enum language interpreted_language(u64 address)
{
    u64 language = address >> INTERPRETED_LANGUAGE_SHIFT;
    return language < LANGUAGE_COUNT ? (enum language)language : LANGUAGE_NONE;
}

/* A module's offsets are its addresses without the language, so this takes those too. */
static inline enum interpreted_mark interpreted_mark(u64 address)
{
    u64 function = (address >> INTERPRETED_LINE_BITS) % INTERPRETED_FUNCTIONS;
    return function < MARK_COUNT ? (enum interpreted_mark)function : MARK_NONE;
}
