"""The ways to record a program that runs in an interpreter or a virtual machine."""
import contextlib
import os
import pathlib

from harness import as_user, ferv, ferv_path, need_walker, promptly, started, wait_for_recording


def way_of(name):
    """What to put before ferv, and its options."""
    if name == "kernel":
        need_walker()
    return {"kernel": (list, ["--unwind", "kernel"]), "user": (as_user, []),
            "ptrace": (list, ["--sampler", "ptrace"])}[name]


def launch(way, *command, options=("-F", 1999)):
    who, own = way_of(way)
    before, undo = promptly(who())
    return ferv("record", "-g", "-v", *own, *options, "--", *undo, *command, prefix=before)


@contextlib.contextmanager
def waiting(*command):
    with started(*command, "wait") as target:
        assert target.stdout.readline(), target.stderr.read()
        yield target


def attach(way, *command, pid_of=lambda target: target.pid, options=("-F", 1999)):
    """All of the command's work is done while ferv is attached."""
    who, own = way_of(way)
    with waiting(*who(), *command) as target, \
            started(*promptly(who())[0], ferv_path(), "record", "-g", *options, *own,
                    "-p", pid_of(target)) as recorder:
        wait_for_recording()
        target.communicate("\n")
        assert recorder.wait() == 0, recorder.stderr.read()


def patch(path, copy, *changes):
    content = pathlib.Path(path).read_bytes()
    assert changes[0][0].encode("latin1") in content
    for old, new in changes:
        content = content.replace(old.encode("latin1"), new.encode("latin1"))
    pathlib.Path(copy).write_bytes(content)
    os.chmod(copy, 0o755)
