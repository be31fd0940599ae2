#include "view/text/probe_view.h"

#include <inttypes.h>

#include "base/printable.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/kernel/kallsyms.h"
#include "capture/probes/named/variables.h"

static void print_site(struct out *out, const struct probe_event *event,
                       const struct probe_site *site, const char *point, const char *values)
{
    AUTO_FREE char *line =
        xasprintf("  %-20s (on %s%s%s%s%s)", event->name, point, site->path ? " in " : "",
                  site->path ? site->path : "", *values ? " with" : "", values);
    printable_put(&out->text, line);
    out_newline(out);
}

void probe_print_added(struct out *out, const struct probe_event *event,
                       const struct probe_spec *spec)
{
    AUTO_BUFFER values = {0};
    vec_each (value, &spec->values) {
        AUTO_FREE char *name = probe_value_name(*value);
        bool has_steps = name && !strchr(*value, '=') && strpbrk(*value, "-.[");
        buffer_printf(&values, " %s%s%s", has_steps ? name : "", has_steps ? "=" : "", *value);
    }
    vec_each (site, &event->sites) {
        AUTO_FREE char *point =
            spec->marker ? xasprintf("%%%s", strchr(event->name, ':') + 1)
            : spec->function && text_is_glob(spec->function)
                ? xasprintf("%s%s", site->symbol, spec->at_return ? "%return" : "")
                : xstrdup(spec->point);
        print_site(out, event, site, point, buffer_as_text(&values));
    }
}

static void put_place(buffer *text, const char *function, u64 offset)
{
    buffer_text(text, function);
    if (offset)
        buffer_printf(text, "+%" PRIu64, offset);
}

static void put_user_place(buffer *text, const struct probe_site *site, const char *suffix,
                           const struct debug_search *search)
{
    struct probed_file file;
    struct error *error = probed_file_open(&file, site->path, search);
    u64 address = 0, start = 0;
    const char *function = !error && elf_file_address_of(file.binary, site->offset, &address)
                               ? probed_file_function_at(&file, address, &start)
                               : NULL;
    AUTO_FREE char *line = function ? probed_file_line_at(&file, address, suffix) : NULL;
    if (function && !line)
        put_place(text, function, address - start);
    else if (!function)
        buffer_printf(text, "0x%" PRIx64, site->offset);
    buffer_text(text, line ? line : suffix);
    error_destroy(error);
    probed_file_close(&file);
}

/* perf defines its probes by their distance from the start of the kernel. */
static void put_kernel_place(buffer *text, const struct probe_site *site, struct kallsyms *kernel)
{
    bool is_from_text = text_equal(site->symbol, "_text");
    const struct symbol *symbol = NULL;
    u64 address = 0;
    if ((is_from_text || text_equal(site->symbol, "_stext")) &&
        (kernel->table.symbols.count || kallsyms_load(kernel, KALLSYMS_LIVE))) {
        address = (is_from_text ? kernel->text_start : kernel->stext) + site->offset;
        symbol = symtab_find(&kernel->table, address, TIME_LATEST);
    }
    put_place(text, symbol ? symbol->name : site->symbol,
              symbol ? address - symbol->start : site->offset);
}

void probes_print_listed(struct out *out, const probe_events *events,
                         const struct debug_search *search)
{
    struct kallsyms kernel = {0};
    vec_each (event, events)
        vec_each (site, &event->sites) {
            AUTO_BUFFER point = {0}, values = {0};
            const char *suffix = event->at_return ? "%return" : "";
            if (site->path) {
                put_user_place(&point, site, suffix, search);
            } else {
                put_kernel_place(&point, site, &kernel);
                buffer_text(&point, suffix);
            }
            vec_each (value, &site->values)
                buffer_printf(&values, " %s", value->name);
            print_site(out, event, site, buffer_as_text(&point), buffer_as_text(&values));
        }
    kallsyms_deinit(&kernel);
}

/* Without its parameters, so that it can be given as a probe's function. */
static void make_readable(char **name)
{
    char *readable = demangle(*name), *end = readable ? strrchr(readable, ')') : NULL;
    for (int depth = 0; end && end > readable && (depth += (*end == ')') - (*end == '('));)
        end--;
    if (end && end > readable)
        *end = '\0';
    if (readable) {
        free(*name);
        *name = readable;
    }
}

static void print_name(struct out *out, const char *indent, const char *name)
{
    buffer_text(&out->text, indent);
    printable_put(&out->text, name);
    out_newline(out);
}

void probe_print_functions(struct out *out, string_vec *names, const char *filter, bool demangles)
{
    for (size_t i = 0; demangles && i < names->count; i++)
        make_readable(&names->items[i]);
    vec_sort(names, compare_strings);
    vec_each (name, names)
        if ((name == names->items || !text_equal(*name, name[-1])) &&
            name_filter_accepts(filter, *name, NULL))
            print_name(out, "", *name);
}

void probe_print_variables(struct out *out, const struct probed_file *file,
                           struct probe_point *point, const char *filter)
{
    string_vec names = {0}, types = {0}, lines = {0};
    u64 start = 0;
    variables_await(point);
    variables_list(file, point, false, &names, &types);
    const char *function = probed_file_function_at(file, point->address, &start);
    AUTO_FREE char *place =
        xasprintf("@<%s+%" PRIu64 ">", function ? function : "", point->address - start);
    print_name(out, "\t", place);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_BUFFER line = {0};
        printable_put(&line, types.items[i]);
        buffer_u8(&line, '\t');
        printable_put(&line, names.items[i]);
        if (name_filter_accepts(filter, names.items[i], NULL))
            vec_push(&lines, xstrdup(buffer_as_text(&line)));
    }
    vec_sort(&lines, compare_strings);
    vec_each (line, &lines)
        out_line(out, "\t\t%s", *line);
    if (!lines.count)
        out_line(out, "\t\t(No matched variables)");
    string_vec_deinit(&names);
    string_vec_deinit(&types);
    string_vec_deinit(&lines);
}

static void put_source(buffer *text, const char *line)
{
    for (size_t length; *line; line += length + (line[length] == '\t')) {
        AUTO_FREE char *piece = xstrndup(line, length = strcspn(line, "\t"));
        printable_put(text, piece);
        buffer_text(text, line[length] ? "\t" : "");
    }
}

void probe_print_lines(struct out *out, const struct probe_lines *lines, const char *function,
                       struct line_range range, char *text)
{
    AUTO_FREE char *heading =
        xasprintf("<%s%s%s:%" PRIu64 ">", function ? function : "", function ? "@" : "",
                  lines->path, range.from - lines->first);
    print_name(out, "", heading);
    u64 number = 0;
    for (char *line; ++number <= range.to && (line = text_next_line(&text));) {
        bool has_code = number == lines->first;
        if (number < range.from)
            continue;
        vec_each (known, &lines->lines)
            has_code |= *known == number;
        if (has_code)
            buffer_printf(&out->text, "%7" PRIu64 "  ", number - lines->first);
        else
            buffer_fill(&out->text, ' ', strlen("1234567  "));
        put_source(&out->text, line);
        out_newline(out);
    }
}
