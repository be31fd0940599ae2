/*
 * The tarball's bin/ferv. It is static, and starts the real one with the loader and libraries that
 * lie in lib/ferv. It sets no variable, so the programs that ferv runs see none of that.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

int main(int count, char **words)
{
    static char own[PATH_MAX], folder[PATH_MAX + 16], loader[PATH_MAX + 32], program[PATH_MAX + 32];
    char **all = calloc((size_t)count + 4, sizeof(*all));
    if (!all ||
        (!realpath((const char *)getauxval(AT_EXECFN), own) && !realpath("/proc/self/exe", own))) {
        perror("ferv: cannot find its own folder");
        free(all);
        return EXIT_FAILURE;
    }
    *strrchr(own, '/') = '\0';
    snprintf(folder, sizeof(folder), "%s/../lib/ferv", own);
    snprintf(loader, sizeof(loader), "%s/ferv", folder); /* the process is named after it */
    snprintf(program, sizeof(program), "%s/program", folder);
    memcpy(all, (char *[]){loader, "--library-path", folder, program}, 4 * sizeof(*all));
    memcpy(all + 4, words + 1, (size_t)count * sizeof(*all));
    execv(loader, all);
    perror(loader);
    free(all);
    return EXIT_FAILURE;
}
