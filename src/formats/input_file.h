/*
 * A recording's bytes, mapped. What comes through a pipe is first copied to a temporary file.
 *
 * Another program may cut or overwrite the file meanwhile. Reading `bytes` then stays safe, up to a
 * record's length past the end, but gives zeros or the new content: so ask input_file_changed()
 * before trusting a result. Use a file from the thread that opened it.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

struct pipe_input;

#define INPUT_TAIL_SIZE 64

struct input_file {
    const char *name; /* for messages */
    const u8 *bytes;
    u64 size;
    u64 mtime;               /* 0 if it came through a pipe */
    bool is_stream;          /* a pipe or standard input, which no name opens again */
    struct pipe_input *rest; /* what has yet to follow `bytes`; see input_file_open_live() */
    /* Of a folder that perf made: `bytes` are those of its file "data", and these of "data.N". */
    bool is_folder;
    struct input_file *parts;
    size_t part_count;

    int fd;                   /* while `bytes` is not NULL */
    u8 tail[INPUT_TAIL_SIZE]; /* its last bytes when it was opened */
    volatile sig_atomic_t has_faulted;
    struct input_file *next_mapped;
};

/*
 * "-" is standard input. Another user's file is refused without `force`, as perf refuses it. The
 * struct must stay where it is.
 */
struct error *input_file_open(struct input_file *file, const char *path, bool force) MUST_CHECK;
/* The same, but of a pipe that is slow to end it takes only the start. */
struct error *input_file_open_live(struct input_file *file, const char *path,
                                   bool force) MUST_CHECK;
/* Whether it is a folder that input_file_open() takes, as of `perf record --threads`. */
bool input_file_is_perfs_folder(const char *path);
/* Lets go of the memory that a range took when it was read. It can still be read again. */
void input_file_release(const struct input_file *file, const u8 *from, const u8 *to);
void input_file_close(struct input_file *file);

/* Growing is no change: its recorder may still be running. It costs a system call. */
bool input_file_changed(const struct input_file *file);
struct error *input_file_change_error(const char *name) MUST_CHECK;
