/* Reading and writing files. Functions return -1, false or NULL and leave the cause in errno. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "base/buffer.h"

static inline void fd_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Closes the descriptor when it leaves its scope. */
#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* As `root`, this process's own view of the file system. */
#define ROOT_OWN AT_FDCWD

/*
 * Opens a regular file whose path came from someone else. Neither ".." nor a link leaves the
 * folder `root`, and a FIFO or device is refused without being opened.
 */
int file_open_confined(int root, const char *path);

/* The same where the last name must not be a link, as in a folder that anyone may write to. */
int file_open_direct(int root, const char *path);

bool file_write_all(int fd, const void *bytes, size_t size);
/* Returns the number of bytes read, fewer than `size` at the end of the file or on an error. */
size_t file_read_at(int fd, void *bytes, size_t size, u64 offset);
/* Appends the rest of the file. */
bool file_read_rest(int fd, buffer *bytes);
bool file_copy_rest(int from, int to);

/* A small text file, such as one in /proc or /sys, without its last newline. The caller frees. */
char *file_read_text(const char *path_format, ...) PRINTF_LIKE(1, 2);
/* The number in such a file, or `fallback`. */
i64 file_read_number(const char *path, i64 fallback);
/* Appends the names in a folder, sorted, without those that start with a dot. */
bool file_list(string_vec *names, const char *path_format, ...) PRINTF_LIKE(2, 3);

/* A file with no name in $TMPDIR, gone when closed. */
int file_create_temporary(void);

const char *path_base(const char *path);
/* All before the last slash, or ".". The caller frees. */
char *path_folder(const char *path);
/* Where PATH has it, or else the name itself. The caller frees. */
char *path_find_program(const char *name);
/* The caller frees it. NULL if it cannot be read. */
char *file_read_link(const char *link);
