/* describe FOLDER: writes the man pages into FOLDER/man, and the shells' completions beside it. */
#include "describe.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

static struct out create(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    struct out out = {.fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644)};
    if (out.fd < 0) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    return out;
}

static void finish(struct out *out)
{
    if (out_finish(out) || close(out->fd) != 0)
        exit(EXIT_FAILURE);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*write)(struct out *out);
    } shells[] = {{"ferv", describe_bash}, {"_ferv", describe_zsh}, {"ferv.fish", describe_fish}};
    if (count != 2)
        return EXIT_FAILURE;
    AUTO_FREE char *pages = xasprintf("%s/man", words[1]);
    mkdir(words[1], 0755);
    mkdir(pages, 0755);
    struct out out = create(pages, "ferv.1");
    describe_man_page(&out, NULL);
    finish(&out);
    commands_each (command) {
        AUTO_FREE char *name = page_name_of(*command), *file = xasprintf("%s.1", name);
        out = create(pages, file);
        describe_man_page(&out, *command);
        finish(&out);
    }
    array_each (shell, shells) {
        out = create(words[1], shell->name);
        shell->write(&out);
        finish(&out);
    }
    return 0;
}
