/* The loader's calls that change what can be seen. */
#include "start.h"

/* Samples in a library must be read while it is still mapped. */
EXPORTED int dlclose(void *library)
{
    is_reporting();
    reporter_let_look(HEAP_LOOK);
    int result = next.dlclose(library);
    reporter_let_look(HEAP_LOOK);
    return result;
}

/*
 * Another namespace has a libc of its own, and nothing preloaded. This must end in a jump: the
 * loader takes the search path from the object that the return address lies in.
 */
EXPORTED void *dlmopen(Lmid_t space, const char *path, int flags)
{
    if (is_reporting() && space != LM_ID_BASE && path && !(flags & RTLD_NOLOAD))
        reporter_omit(OBSTACLE_NAMESPACE, path);
    return next.dlmopen ? next.dlmopen(space, path, flags) : NULL;
}
