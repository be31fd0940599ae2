"""The real ferv, end to end, on stand-ins for the machines that people own. See docs/machines.md."""
import pytest

import stand_ins
from harness import CHAIN, assert_whole, build, ferv, samples, within
from stand_ins import on_cores

pytestmark = pytest.mark.usefixtures("sampling")


@pytest.mark.parametrize("kind, pmu", [("big", "cpu_core"), ("small", "cpu_atom")])
def test_a_hybrid_samples_each_core_with_its_own_pmu(kind, pmu):
    ferv("record", "-g", build("chain.c"), prefix=[*on_cores(kind), *stand_ins.ALDER_LAKE.prefix()])
    found = within(samples(), "hot")
    assert_whole(found, CHAIN)
    assert {sample.event.split("/")[0] for sample in found} == {pmu}
