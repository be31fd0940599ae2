"""scripts/check-layers, on small made-up trees."""
import pathlib
import re

import pytest

from harness import ROOT, run

CALLS_A = "void b(void) { a(); }"


def check(files, status):
    for name, text in files.items():
        path = pathlib.Path("src", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    return run(ROOT / "scripts" / "check-layers", "src", status=status).stderr


def in_base(files):
    """Each .c file includes all.h, which declares a() and b() unless the test has its own."""
    files = {"all.h": "void a(void);\nvoid b(void);", **files}
    return {f"base/{name}": ('#include "base/all.h"\n' if name.endswith(".c") else "") + text
            for name, text in files.items()}


def circle(files):
    """The callers in the one circle that is reported."""
    said = check(in_base(files), 1)
    assert said.count("in a circle") == 1
    return re.findall(r"src/base/(\w+)\.c calls", said)


def test_the_layer_check_refuses_an_include_that_points_up():
    assert "may not include view/json.h" in check({"base/a.c": '#include "view/json.h"'}, 1)


@pytest.mark.parametrize("own, included, status", [
    ("runtime", "unwind", 0), ("capture", "runtime", 0), ("formats", "runtime", 0), ("profile", "runtime", 0),
    ("unwind", "runtime", 1), ("runtime", "capture", 1), ("capture", "formats", 1), ("unlisted", "base", 1)])
def test_the_order_of_layers(own, included, status):
    said = check({f"{own}/a.c": f'#include "{included}/b.h"'}, status)
    assert (f"{own}/ may not include {included}/b.h" in said) == bool(status)


def test_a_folder_holds_twenty_files_apart_from_headers_and_subfolders():
    check({f"base/{folder}f{i}.{ending}": "" for i in range(20) for folder in ["", "sub/"] for ending in "ch"}, 0)
    assert "src/base/sub: 21 .c files" in check({"base/sub/more.c": ""}, 1)


@pytest.mark.parametrize("length", [2, 3, 9])
def test_a_circle_of_any_length_is_named_call_by_call(length):
    files = {f"f{i}.c": f"void f{i}(void) {{ f{i + 1}(); }}" for i in range(length)}
    check(in_base(files), 0)
    files[f"f{length - 1}.c"] = f"void f{length - 1}(void) {{ f0(); }}"
    assert circle(files) == [f"f{i}" for i in range(length)]


def test_the_calls_of_a_circle_need_not_lead_to_each_other():
    said = check(in_base({"a.c": "void a(void) {}\nvoid other(void) { b(); }",
                          "b.c": "void b(void) {}\nstatic void helper(void) { a(); }"}), 1)
    assert "src/base/a.c calls b() in src/base/b.c\n  src/base/b.c calls a() in src/base/a.c" in said


@pytest.mark.parametrize("files", [
    {"a.c": "void a(void) { run_later(b); }"},
    {"a.c": "void a(void) { extern void b(void); b(); }", "all.h": ""},
    {"a.c": "void a(void) { HIDE(); }", "all.h": "#define HIDE() \\\n DEEPER\n#define DEEPER b()"},
    {"a.c": "void a(void) { hide(); }", "all.h": "static inline void hide(void) { b(); }"},
    {"a.c": "void a(void) { hide8(); }", "all.h": "#define MAKE(n) static inline void hide##n(void) { b(); }\nMAKE(8)"},
    {"a.c": "static const struct { void (*run)(void); } rows[] = {{b}};\nvoid a(void) { rows[0].run(); }"},
    {"a.c": "static void (*const hooks[COUNT])(void) = {b};\nvoid a(void) { hooks[0](); }"},
    {"a.c": "static hook *first = NULL, *second = b;\nvoid a(void) { second(); }"},
    {"a.c": "extern hook *const list[];\nvoid a(void) { list[0](); }", "list.c": "hook *const list[] = {b};"},
    {"a.c": "extern const struct ops b_ops;\nvoid a(void) { b_ops.run(); }",
     "b.c": "static void run(void) { a(); }\nconst struct ops b_ops = {.run = run};"},
    {"a.c": "__attribute__((cold)) PRINTF_LIKE(1, 2) void a(const char *format, ...) { b(); }"},
    {"a.c": "void (*a(void))(int) { b(); }"},
    {"a.c": "void a(void) { put('\"', \"}/*\"); b(); put('}', \"*/\"); }"},
    {"a.c": "void a(void) {\n#if 0\nb();\n#endif\n}"},
], ids=["address", "own declaration", "macro", "inline", "function made by a macro", "table", "array of pointers",
        "second variable", "table of a third file", "table of the callee", "attributes", "returns a pointer",
        "literals", "branch of an if"])
def test_ways_to_call(files):
    assert circle({"b.c": CALLS_A, **files}) == ["a", "b"]


@pytest.mark.parametrize("files", [
    {"a.c": 'void a(void) { /* b() */ put("b()"); } // b()'},
    {"a.c": "void a(void) { struct b *x = 0; x->b(); (*x).b(); }"},
    {"a.c": "static void b(void) {}\nvoid a(void) { b(); }", "all.h": ""},
    {"a.c": "void a(void) { int b = 1; put(b); }", "all.h": ""},
    {"a.c": "void a(void) {}", "all.h": "static inline void unused(void) { b(); }\n#define UNUSED b()"},
    {"a.c": "void a(hook *callback) { callback(); }", "b.c": "void b(void) { a(b); }"},
    {"a.c": "hook *const list[] = {b};\nvoid a(void) {}"},
], ids=["comments and strings", "members and tags", "static namesake", "local variable", "unused header code",
        "callback", "table that is only held"])
def test_what_is_no_call(files):
    check(in_base({"b.c": CALLS_A, **files}), 0)


@pytest.mark.parametrize("files, said", [({}, "no C files"), ({"base/a.c": "void a(void) {"}, "do not pair up")])
def test_what_cannot_be_checked_does_not_pass(files, said):
    assert said in check(files, 1)
