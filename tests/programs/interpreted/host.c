/* host LIBRARY ARGUMENT...: loads Python as a server loads a plugin, and runs it. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **words)
{
    static char text[1 << 18];
    void *library = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL);
    int (*run)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;
    wchar_t *(*decode)(const char *, size_t *) = library ? dlsym(library, "Py_DecodeLocale") : NULL;
    if (!run || !decode)
        return 1;
    /*
     * ferv learns of it from a frame in an allocation's stack, and PyMem_RawMalloc() leaves none.
     * It has caught up once it has answered a dlclose.
     */
    decode(memset(text, 'x', sizeof(text) - 1), NULL);
    dlclose(dlopen(NULL, RTLD_NOW));
    return run(count - 1, words + 1);
}
