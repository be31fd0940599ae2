/* host LIBRARY ARGUMENT...: loads Python as a server loads a plugin, and runs it. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int count, char **words)
{
    void *library = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL);
    int (*run)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;
    char *(*allocate)(size_t) = library ? dlsym(library, "PyMem_RawMalloc") : NULL;
    if (!run || !allocate)
        return 1;
    /* ferv learns of it from a stack. It has caught up once it has answered a dlclose. */
    allocate(1 << 20);
    dlclose(dlopen(NULL, RTLD_NOW));
    return run(count - 1, words + 1);
}
