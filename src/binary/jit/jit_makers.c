#include "binary/jit/jit_makers.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/image.h"

struct maker {
    const char *files[4]; /* names, which a version or an ending may follow */
    const char *symbol;
    const char *advice, *advice_for_gaps;
    bool keeps_fp;
};

/* Where a process has two, the first is taken: the later ones seldom compile anything. */
static const struct maker makers[] = {
    {{"libjvm"},
     "JNI_CreateJavaVM",
     "Where ferv cannot read Java itself, run java with -XX:+UnlockDiagnosticVMOptions "
     "-XX:+DumpPerfMapAtExit, or run 'jcmd PID "
     "Compiler.perfmap' before the recording ends.",
     "Java lists only the code that exists when the map is written: write it later, with 'jcmd PID "
     "Compiler.perfmap'.",
     false},
    {{"libcoreclr"},
     "coreclr_initialize",
     "Set DOTNET_PerfMapEnabled=1 for the program.",
     NULL,
     false},
    {{"node", "nodejs", "libnode"},
     "node_module_register",
     "With -g, ferv names JavaScript's functions. For other code, such as WebAssembly, run node "
     "with --perf-basic-prof.",
     "Give node --perf-basic-prof, and not --perf-basic-prof-only-functions.",
     true},
    {{"chrome", "chromium", "electron"},
     "ChromeMain",
     "Run it with --no-sandbox --js-flags=--perf-basic-prof.",
     NULL,
     true},
    {{"deno"}, NULL, "Run deno with --v8-flags=--perf-basic-prof.", NULL, true},
    {{"beam.smp"},
     "enif_alloc",
     "Run erl with +JPperf true, or set ERL_FLAGS to that.",
     NULL,
     false},
    {{"luajit", "libluajit"},
     "luaJIT_setmode",
     "LuaJIT writes a perf map only if it was built with XCFLAGS=-DLUAJIT_USE_PERFTOOLS.",
     NULL,
     false},
    {{"julia", "libjulia"}, NULL, "Set ENABLE_JITPROFILING=1 for julia.", NULL, false},
    {{"wasmtime"}, NULL, "Run wasmtime with --profile=perfmap.", NULL, false},
    {{"mono", "libmonosgen"}, "mono_jit_init", "Run mono with --jitmap.", NULL, false},
    {{"php", "libphp"}, "php_module_startup", "Run php with -d opcache.jit_debug=16.", NULL, false},
    {{"ruby", "libruby"}, "ruby_init", "Run ruby, 3.3 or later, with --yjit-perf.", NULL, false},
    {{"python", "libpython"},
     "Py_Initialize",
     "With -g, ferv names Python's own functions. Code that a library compiles is named only if "
     "that "
     "library writes a perf map.",
     "Python lists only its own functions there, and not the code that a library compiles.",
     false},
};

static bool is_called(const char *file, const char *name)
{
    return name && text_starts(file, name) && !isalpha((u8)file[strlen(name)]) &&
           file[strlen(name)] != '_';
}

u32 jit_makers_of_file(const char *path)
{
    const char *file = path_base(path);
    array_each (maker, makers)
        array_each (name, maker->files)
            if (is_called(file, *name))
                return (u32)BIT(maker - makers);
    return 0;
}

u32 jit_makers_of_program(struct module *program)
{
    struct image *image = program ? module_image(program) : NULL;
    array_each (maker, makers)
        if (image && maker->symbol && image_has_function(image, maker->symbol))
            return (u32)BIT(maker - makers);
    return 0;
}

bool jit_makers_keep_fp(u32 set)
{
    return set && makers[__builtin_ctz(set)].keeps_fp;
}

const char *jit_advice(u32 set, bool has_file)
{
    const struct maker *maker = set ? &makers[__builtin_ctz(set)] : NULL;
    if (has_file)
        return maker && maker->advice_for_gaps
                   ? maker->advice_for_gaps
                   : "The program must list all the code that it writes, and flush the file.";
    return maker ? maker->advice
                 : "ferv does not know what wrote this code. It is named if the program lists it "
                   "in a perf map or a jitdump.";
}
