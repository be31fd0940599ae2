#include "view/text/prose.h"

#include "base/printable.h"
#include "base/text.h"

void prose_print(struct out *out, const char *text, size_t first, size_t rest, size_t width)
{
    string_vec words = {0};
    size_t used = 0;
    text_split(&words, text, " ");
    vec_each (word, &words) {
        size_t length = printable_width(*word);
        if (used && used + 1 + length > width) {
            out_newline(out);
            used = 0;
        }
        size_t gap = used ? 1 : word == words.items ? first : rest;
        buffer_fill(&out->text, ' ', gap);
        printable_put(&out->text, *word);
        used += gap + length;
    }
    out_newline(out);
    string_vec_deinit(&words);
}

void prose_print_heading(struct out *out, bool is_bold, const char *text)
{
    out_line(out, is_bold ? "\n\033[1m%s\033[m" : "\n%s", text);
}
