#include "cli/annotating.h"

#include "base/text.h"

static struct error *set_syntax(void *field, const char *value)
{
    *(bool *)field = text_equal(value, "intel");
    return *(bool *)field || text_equal(value, "att") ? NULL : option_expected("att or intel");
}

static struct error *set_percent_type(void *field, const char *value)
{
    struct listing_style *style = field;
    const char *kind = strchr(value, '-');
    style->is_global = text_starts(value, "global-");
    style->counts_hits = kind && text_equal(kind, "-hits");
    return kind && (style->is_global || text_starts(value, "local-")) &&
                   (style->counts_hits || text_equal(kind, "-period"))
               ? NULL
               : option_expected("local-period, global-period, local-hits or global-hits");
}

static struct error *add_folder(void *field, const char *value)
{
    vec_push((string_vec *)field, xstrdup(value));
    return NULL;
}

static struct error *set_strip(void *field, const char *value)
{
    return text_to_u64(value, field) ? NULL : option_expected("a number of folders");
}

#define SETTING(member) offsetof(struct annotating, member)

const struct option annotating_options[] = {
    {0, "source", NULL, set_true, SETTING(style.shows_source),
     "put source lines among the instructions (the default)", 0},
    {0, "no-source", NULL, set_false, SETTING(style.shows_source), "leave them out", 0},
    {0, "source-dir", "FOLDER", add_folder, SETTING(annotator.sources.folders),
     "also look for source files here", 0},
    {0, "prefix", "FOLDER", set_text, SETTING(annotator.sources.prefix),
     "put this before each source file's path", 0},
    {0, "prefix-strip", "N", set_strip, SETTING(annotator.sources.strip),
     "with --prefix, first drop this many folders", 0},
    {'M', "disassembler-style", "STYLE", set_syntax, SETTING(annotator.intel_syntax),
     "for x86: att (the default) or intel", 0},
    {0, "asm-raw", NULL, set_true, SETTING(style.shows_bytes), "show each instruction's bytes", 0},
    {0, "objdump", "COMMAND", set_text, SETTING(annotator.objdump),
     "disassemble with this, such as 'objdump -M intel'", 0},
    {0, "percent-type", "TYPE", set_percent_type, SETTING(style),
     "local-period (the default), local-hits, global-period or global-hits: local shares are of "
     "the function",
     0},
    {'k', "vmlinux", "FILE", set_text, SETTING(vmlinux),
     "the kernel's ELF file, for its code and lines", 0},
    MOOT(0, "addr2line", "PROGRAM", "source lines are read with no other program"),
    {0},
};

void annotating_deinit(struct annotating *settings)
{
    string_vec_deinit(&settings->annotator.sources.folders);
}
