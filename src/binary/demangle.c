#include "binary/demangle.h"

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#undef ARRAY_SIZE

#include "base/text.h"

/* The demangler's own limit refuses names that templates do produce; this one spares its stack. */
#define MAX_MANGLED_LENGTH 8192

static char *demangle_bare(const char *name)
{
    const int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP;
    if (text_starts(name, "_D"))
        return dlang_demangle(name, options);
    char *rust = rust_demangle(name, options);
    return rust ? rust : cplus_demangle_v3(name, options | DMGL_NO_RECURSE_LIMIT);
}

char *demangle(const char *name)
{
    size_t length = strcspn(name, "@");
    if (name[0] != '_' || !name[1] || !strchr("ZRD", name[1]) || length > MAX_MANGLED_LENGTH)
        return NULL;
    const char *link_time_suffix = strstr(name, ".llvm.");
    AUTO_FREE char *bare =
        xstrndup(name, link_time_suffix ? (size_t)(link_time_suffix - name) : length);
    AUTO_FREE char *readable = demangle_bare(bare);
    return readable ? xasprintf("%s%s", readable, name + length) : NULL;
}
