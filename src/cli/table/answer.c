#include "cli/table/answer.h"

struct error *say_yes(void *field, UNUSED const char *value)
{
    *(enum answer *)field = YES;
    return NULL;
}

struct error *say_no(void *field, UNUSED const char *value)
{
    *(enum answer *)field = NO;
    return NULL;
}
