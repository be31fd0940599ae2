"""The kernel's walker on ARM64, on hardware events, and before the verifiers of Debian's two kernels."""
import pytest

import guest
from harness import CHAIN, assert_whole, samples, walked_share, within
from interpreters import LANGUAGES
from test_interpreters import PAIRS, assert_lines, assert_split, pairs

pytestmark = [pytest.mark.guest, pytest.mark.parametrize("kernel", ["", guest.NEWER_KERNEL], ids=["6.1", "6.12"])]


def walked(name, kernel):
    """The later half of the samples, of which the kernel has walked more than that."""
    step = guest.step("walker", name, kernel=kernel)
    assert walked_share(step) > 0.5
    found = samples("-i", step.data)
    return found[len(found) // 2:]


def test_deep_and_changing(kernel):
    for side in ["left", "right"]:
        assert_whole(within(walked("towering", kernel), f"{side}_leaf", 5),
                     [f"{side}_leaf", *["descend"] * 700, side, "main"])


@pytest.mark.parametrize("name", ["signed", "capabilities"])
def test_chain(name, kernel):
    assert_whole(within(walked(name, kernel), "hot"), CHAIN)


def test_signal_handler(kernel):
    assert {tuple(s.user[3:6]) for s in within(walked("signal", kernel), "hot")} == {
        ("interrupted", "in_signal", "main")}


def test_leaves_prologues_and_stubs_have_their_caller(kernel):
    found = [s for s in walked("tiny", kernel) if s.user[:1] in (["frameless"], ["framed"], ["strlen@plt"])]
    assert {(sample.user[1], sample.user[-1]) for sample in found} == {("tiny", "_start")}


@pytest.mark.parametrize("name", ["syscalls", "switches"])
def test_samples_in_the_kernel_have_both_halves(name, kernel):
    inside = [s for s in walked(name, kernel) if "el0_svc" in [frame.symbol for frame in s.frames] and s.user]
    assert len(inside) > 10 and not [sample for sample in inside if sample.is_cut]


@pytest.mark.parametrize("language", LANGUAGES)
def test_interpreted_callers_are_paired_with_c_functions(language, kernel):
    counts = pairs(walked(language, kernel))
    assert set(counts) == PAIRS and min(counts.values()) > 30, counts


@pytest.mark.parametrize("language", LANGUAGES)
def test_interpreted_frames_for_an_ordinary_user(language, kernel):
    path = guest.step("walker", f"{language}-user", kernel=kernel).data
    assert_split(samples("-i", path))
    assert_lines(LANGUAGES[language].suffix, "-i", path)
