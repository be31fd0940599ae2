/*
 * The objects that were compiled from bpf/. Nothing is pinned: all that one puts in the kernel goes
 * with its descriptors, also if ferv is killed.
 */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/diag.h"
#include "base/error.h"

enum bpf_unit_name {
    UNIT_GATE,
    UNIT_READER,
    UNIT_TRACE,
    UNIT_WALKER,
};

/* Why this build or this user can load none, as part of a sentence; or NULL. Loads nothing. */
const char *bpf_unit_obstacle(void);

/* A zeroed one is closed. */
struct bpf_unit {
    struct bpf_object *object;
    char *log; /* the verifier's, if it has refused a program; else empty */
};

/*
 * `settings` are for the object's SETTINGS(), or NULL. Until the load, libbpf can resize maps and
 * leave programs out.
 */
struct error *bpf_unit_open(struct bpf_unit *unit, enum bpf_unit_name name, const void *settings,
                            size_t size) MUST_CHECK;
/* The error's message is part of a sentence. */
struct error *bpf_unit_load(struct bpf_unit *unit) MUST_CHECK;
/* Shows the log of a refusal if `is_verbose`, and else adds to the error's message how to see it.
 */
void bpf_unit_explain(const struct bpf_unit *unit, struct error *error, const struct diag *diag,
                      bool is_verbose);
void bpf_unit_close(struct bpf_unit *unit);

/* Both must exist. */
struct bpf_map *bpf_unit_map(const struct bpf_unit *unit, const char *name);
struct bpf_program *bpf_unit_program(const struct bpf_unit *unit, const char *name);
