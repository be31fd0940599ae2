"""scripts/check-layers, on small made-up trees."""
import pathlib

from harness import ROOT, run


def test_the_layer_check_refuses_an_include_that_points_up():
    pathlib.Path("src/base").mkdir(parents=True)
    pathlib.Path("src/base/a.c").write_text('#include "view/json.h"\n')
    assert "may not include view/json.h" in run(ROOT / "scripts" / "check-layers", "src", status=1).stderr
