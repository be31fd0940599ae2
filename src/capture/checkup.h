/* Tries each thing that ferv may need, for `ferv doctor`. It changes nothing. */
#pragma once

#include "base/diag.h"
#include "base/vec.h"

struct check {
    const char *id, *title;
    bool works;
    char *detail;       /* what there is, or what is in the way; may be NULL */
    const char *remedy; /* NULL if it works */
};

typedef VEC(struct check) check_list;

/* `log` takes the words of BPF's verifier, and may be NULL. */
void checkup_run(check_list *checks, const struct diag *log);
void checkup_deinit(check_list *checks);
