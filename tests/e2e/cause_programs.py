"""The programs of tests/programs/causes, with what is known to hold each of them up. cause.h says what they print."""
import dataclasses
import os
import shutil
from typing import Optional

from harness import PROGRAMS, build, need, run

# What `fixed` saves: about the cause's time on the path, or less, as other work then has to be waited for.
WHOLE, LESS = "whole", "less"


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    source: str
    arguments: str
    verdict: str
    cause: Optional[str]  # a function, or a word of a command line
    does: Optional[str]  # what the cause itself spends its time on: cpu, sleep or io
    decoys: str  # words that must not be named as the cause
    has_path: bool = True  # "path" has the cause, and may leave the small rest of the wall time out
    saving: Optional[str] = WHOLE
    callers: str = ""  # that only pass the cause's time on, and are as good an answer
    server: str = ""  # arguments for a copy outside the target, which is started first, and prints "ready"
    is_endless: bool = False  # for -p: it prints "ready", and runs until it is killed


def holder(name, arguments, cause="download_prices", does="sleep", **more):
    return Case(name, "holder.c", arguments, "lock", cause, does, "find_price lock_table format_quote",
                callers="reload_table", **more)


STAGES = "put_item take_item decode_frame encode_frame"

CASES = [
    Case("serial", "serial.c", "", "cpu", "parse_input", "cpu", "transform_rows"),
    Case("replies-child", "replies.c", "child", "sleep", "search_archive", "sleep", "compress_logs fetch_reply"),
    Case("replies-joined", "replies.c", "child joined", "sleep", "search_archive", "sleep",
         "compress_logs fetch_reply", saving=LESS),
    Case("replies-outside", "replies.c", "outside replies.sock", "io", "fetch_reply", "io", "compress_logs",
         server="serve replies.sock"),
    holder("mutex-timed", "mutex timed", has_path=False, saving=None),
    holder("mutex", "mutex"),
    holder("mutex-computing", "mutex computing", "recompute_prices", "cpu"),
    holder("rwlock", "rwlock"),
    holder("semaphore", "semaphore"),
    holder("sysv", "sysv"),
    holder("flock", "flock"),
    holder("fcntl", "fcntl"),
    Case("go-mutex", "go_holder.go", "", "sleep", "main.downloadPrices", "sleep",
         "main.findPrice main.formatQuote runtime.epollwait runtime.futex", callers="main.reloadTable"),
    Case("make", "nested.mk", "", "cpu", "huge_tables.c", "cpu", "wait4 lib_ options.c output.c"),
    Case("pipeline-threads", "pipeline.c", "threads", "cpu", "denoise_frame", "cpu", STAGES),
    Case("pipeline-processes", "pipeline.c", "processes", "cpu", "denoise_frame", "cpu", STAGES),
    Case("pipeline-sleeping", "pipeline.c", "processes sleeping", "sleep", "throttle_frame", "sleep", STAGES),
    Case("straggler", "straggler.c", "", "cpu", "stitch_panorama", "cpu", "next_task submit_and_wait scale_icon"),
    Case("barrier", "barrier.c", "", "cpu", "refine_boundary", "cpu", "meet_others update_cells"),
    Case("indirect", "indirect.c", "", "lock", "derive_key", "cpu", "use_session ask_signer"),
    Case("polling", "polling.c", "", "cpu", "build_index", "cpu", "poll_until_ready"),
    Case("journal", "journal.c", "600", "io", "flush_journal", "io", "checksum_record append_record"),
    Case("prefork", "prefork.c", "", "cpu", "render_page", "cpu", "supervise await_request janitor parse_request",
         has_path=False, saving=None, is_endless=True),
    Case("healthy", "healthy.c", "", "cpu", "solve_system", "cpu",
         "await_job await_ticket await_event await_command heartbeat check_residual"),
    Case("helper", "helper.c", "", "cpu", "load_input", "cpu", "crunch"),
    Case("ticker", "ticker.c", "", "cpu", "sum_readings", "cpu", "send_heartbeat"),
    *(Case(f"ending-{way}", "endings.c", way, "sleep", "fetch_answer", "sleep", "animate", saving=None)
      for way in ["stop", "exit", "asleep"]),
    Case("blink", "blink.c", "", "unclear", None, None, "greet", has_path=False, saving=None),
]
BY_NAME = {case.name: case for case in CASES}


def program_of(case):
    """The words that come before its arguments. It is run in the current folder, which it may write to."""
    source = PROGRAMS / "causes" / case.source
    if source.suffix == ".mk":
        need("make", "gcc", "ar")
        return ["make", "-s", "-j2", "-f", shutil.copy(source, ".")]
    if source.suffix == ".go":
        need("go")
        run("go", "build", "-o", source.stem, source,
            env={**os.environ, "GOCACHE": str(build("loader.c").parent / "go")})
        return [os.path.abspath(source.stem)]
    return [build(f"causes/{case.source}", "-g")]


def command_of(case, fixed=False):
    return [*program_of(case), *case.arguments.split(), *(["fixed"] if fixed else [])]
