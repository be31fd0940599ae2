/*
 * What a live thread's descriptor is, and which of the target's processes can end a wait on it:
 * the one at the other end of a pipe or socket, or the one that has a file locked.
 *
 * That takes a search of all their descriptors, which is slow. So its result is kept, and searches
 * get a small share of the time. Without one the answer is that ferv does not know.
 */
#pragma once

#include "base/clock.h"
#include "capture/wakers/sockets.h"
#include "machine/machine.h"

struct link {
    enum medium medium;
    struct ending ending; /* unknown, outside, inside, or by a peer */
    u64 identity;         /* of what is open; 0 if nothing is */
};

struct open_file {
    u64 identity;
    i32 pid, fd;
    u32 mode; /* S_IRUSR and S_IWUSR */
};

struct links {
    const struct machine *machine;
    struct clock clock;
    VEC(struct open_file) files; /* sorted by identity */
    bool has_all_files;
    socket_table sockets;
    u64 start, spent, last_search;
};

void links_init(struct links *links, const struct machine *machine, struct clock clock);
void links_deinit(struct links *links);

/* For a wait to read, or else to write. */
struct link links_of_descriptor(struct links *links, i32 pid, i32 tid, i32 fd, bool reads);
/* For a wait on any of these. */
struct link links_of_descriptors(struct links *links, i32 pid, i32 tid, const i32_vec *fds);
/* Another process that has a lock on this descriptor's file, or 0. */
i32 links_find_locker(struct links *links, i32 pid, i32 tid, i32 fd);

/* Whether there is time for slow work, which links_charge() then pays for from `start` on. */
bool links_have_time(const struct links *links);
void links_charge(struct links *links, u64 start);
