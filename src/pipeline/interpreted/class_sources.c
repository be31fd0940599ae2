#include "pipeline/interpreted/class_sources.h"

#include "base/file.h"
#include "base/text.h"

#define MOST_PLACES 64

/* From a project's folder, or from that of its classes as Maven and Gradle make it. */
static void add_folder(const char *folder, const char *path, string_vec *places)
{
    static const char *const outputs[] = {"target/classes", "build/classes/"};
    static const char *const sources[] = {"", "src/main/java/", "src/main/kotlin/", "src/"};
    size_t length = strlen(folder);
    array_each (output, outputs)
        if (strstr(folder, *output))
            length = (size_t)(strstr(folder, *output) - folder);
    array_each (source, sources)
        vec_push(places,
                 xasprintf("%.*s%s%s%s", (int)length, folder, length ? "/" : "", *source, path));
}

static bool is_class_path(const char *option)
{
    return text_equal(option, "-cp") || text_equal(option, "-classpath") ||
           text_equal(option, "--class-path");
}

void class_sources_list(const char *command_line, const char *path, string_vec *places)
{
    string_vec words = {0}, folders = {0};
    text_split(&words, command_line, " ");
    for (size_t i = 1; i < words.count; i++) {
        if (is_class_path(words.items[i - 1]))
            text_split(&folders, words.items[i], ":");
        else if (text_equal(path_base(words.items[i]), path_base(path)) &&
                 (text_ends(words.items[i], path) || !strchr(words.items[i], '/')))
            vec_push(places, xstrdup(words.items[i])); /* it is run as source */
    }
    vec_each (folder, &folders)
        if (places->count < MOST_PLACES && !text_ends(*folder, ".jar") && !text_ends(*folder, "*"))
            add_folder(*folder, path, places);
    add_folder("", path, places);
    string_vec_deinit(&words);
    string_vec_deinit(&folders);
}
