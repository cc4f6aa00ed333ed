"""Work at a stated limit is done, and work past it is refused, in a process with 2 GB of memory and two minutes."""

import subprocess
import sys

import pytest

from core.runtime.folders import ROOT

SCRIPT = """
import io, resource, sys, zipfile
import pytest, torch
from PIL import Image
from core import DoubtscopeError, audit, explain, load_dataset, load_image, load_model, wrap
from core.data.containers.entries import LIMITS, Limits
from core.data.containers.files import zip_members
from core.methods.method import recipe_for
from pages.widgets.triage.uploads import list_uploads

resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
model, digits = load_model("mnist-variational", "cpu"), load_dataset("mnist-sample").images


def archive(files, claimed=0):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as made:
        for number in range(files):
            made.writestr(f"{number}.png", b"")
        made.infolist()[0].file_size = claimed
    return file


def picture(side):
    blank = Image.new("1", (side, side))
    blank.paste(1, (0, 0, side // 9, side // 2))
    blank.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


assert model.predict(digits[:20], 1000).shape == model.predict(digits[:20], 1000, "random").shape == (1000, 20, 10)
assert explain(model, digits[0], 1000, method="ua-backprop").total.isfinite().all()
assert load_image(picture(10_400), model, find_ink=False).shape == (1, 32, 32)
assert len(list_uploads([("a.zip", archive(2000))], Limits(2000, 10**9)).names) == 2000
for refused in (
    lambda: model.predict(digits, 1001),
    lambda: load_image(picture(10_500), model),
    lambda: load_image(bytes(50 * 2**20 + 1), model),
    lambda: zip_members(archive(1, 21 * 10**9), "bomb.zip", LIMITS),
    lambda: zip_members(archive(200_001), "many.zip", LIMITS),
    lambda: list_uploads([("a.zip", archive(1500)), ("b.zip", archive(1500))], Limits(2000, 10**9)),
    lambda: wrap(torch.nn.Flatten(), 1025),
    lambda: audit(model, out=sys.argv[1], images=50_001),
    lambda: audit(model, out=sys.argv[1], foreign=["letters-sample"] * 9),
    lambda: audit(model, out=sys.argv[1], workers=257),
    lambda: recipe_for("mnist", "point", epochs=10_001),
):
    with pytest.raises(DoubtscopeError):
        refused()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts mapped memory against this limit")
def test_every_limit_under_a_cap(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path], cwd=ROOT, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
