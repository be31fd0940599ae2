#include "binary/demangle.h"

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#undef ARRAY_SIZE

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"

/* The demangler's own limit refuses names that templates do produce; this one spares its stack. */
#define MAX_MANGLED_LENGTH 8192

static char *demangle_bare(const char *name, bool with_parameters)
{
    const int options = (with_parameters ? DMGL_PARAMS : 0) | DMGL_ANSI | DMGL_RET_DROP;
    if (text_starts(name, "_D"))
        return dlang_demangle(name, options);
    char *rust = rust_demangle(name, options);
    return rust ? rust : cplus_demangle_v3(name, options | DMGL_NO_RECURSE_LIMIT);
}

static bool is_ocaml_escape(const char *at)
{
    return at[0] == '$' && strspn(at + 1, "0123456789abcdef") >= 2;
}

/*
 * "camlList__$2b_81" is "List.+_81". Later compilers part a module from its function with "." or
 * "$", and those that use "$" double it in an escape, which is then never one of a letter.
 */
static char *demangle_ocaml(const char *name)
{
    const char *at = name + strlen("caml");
    if (!strstr(at, "__") && !strpbrk(at, ".$"))
        return NULL; /* a C function in camel case */
    buffer text = {0};
    while (*at) {
        at += at[0] == '$' && is_ocaml_escape(at + 1);
        int escaped = is_ocaml_escape(at) ? (int)strtol((char[]){at[1], at[2], 0}, NULL, 16) : 0;
        bool is_escape = escaped > ' ' && escaped < 0x7f, is_pair = text_starts(at, "__");
        buffer_u8(&text, (u8)(is_escape ? escaped : is_pair || *at == '$' ? '.' : *at));
        at += is_escape ? strlen("$2b") : is_pair ? strlen("__") : 1;
    }
    return buffer_as_text(&text);
}

/* Appends one type of a JVM signature. Returns what follows it, or NULL if there is no type. */
static const char *put_java_type(buffer *text, const char *at)
{
    static const char letters[] = "BCDFIJSZV";
    static const char *const types[] = {"byte", "char",  "double",  "float", "int",
                                        "long", "short", "boolean", "void"};
    size_t dimensions = strspn(at, "[");
    at += dimensions;
    const char *letter = *at ? strchr(letters, *at) : NULL;
    if (letter)
        buffer_text(text, types[letter - letters]);
    else if (*at != 'L' || !strchr(at, ';'))
        return NULL;
    while (!letter && *++at != ';')
        buffer_u8(text, *at == '/' ? '.' : (u8)*at);
    while (dimensions--)
        buffer_text(text, "[]");
    return at + 1;
}

/* A JVMTI agent writes "Ljava/lang/String;indexOf(II)I" for java.lang.String.indexOf(int, int). */
static char *demangle_java(const char *name)
{
    AUTO_BUFFER text = {0};
    const char *method = put_java_type(&text, name), *at = method ? strchr(method, '(') : NULL;
    if (!at || at == method || strchr(name, ' '))
        return NULL;
    buffer_printf(&text, ".%.*s(", (int)(at - method), method);
    for (const char *first = ++at; at && *at != ')'; at = put_java_type(&text, at))
        buffer_text(&text, at == first ? "" : ", ");
    return at ? xasprintf("%s)", buffer_as_text(&text)) : NULL;
}

static char *demangle_any(const char *name, bool with_parameters)
{
    if (text_starts(name, "caml") && isupper((u8)name[strlen("caml")]))
        return demangle_ocaml(name);
    if (name[0] == 'L')
        return demangle_java(name);
    size_t length = strcspn(name, "@");
    if (name[0] != '_' || !name[1] || !strchr("ZRD", name[1]) || length > MAX_MANGLED_LENGTH)
        return NULL;
    const char *link_time_suffix = strstr(name, ".llvm.");
    AUTO_FREE char *bare =
        xstrndup(name, link_time_suffix ? (size_t)(link_time_suffix - name) : length);
    AUTO_FREE char *readable = demangle_bare(bare, with_parameters);
    return readable ? xasprintf("%s%s", readable, name + length) : NULL;
}

char *demangle(const char *name)
{
    return demangle_any(name, true);
}

char *demangle_briefly(const char *name)
{
    return demangle_any(name, false);
}

char *demangle_ada(const char *name)
{
    if (!text_starts(name, "_ada_") && !(islower((u8)name[0]) && strstr(name, "__")))
        return NULL;
    char *readable = ada_demangle(name, 0);
    if (readable && readable[0] == '<') /* which is how it gives up */
        free(TAKE(readable));
    return readable;
}
