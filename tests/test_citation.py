import re
import tomllib

import yaml

from core.figures.paper.citations import THESIS
from core.runtime.folders import ROOT


def test_the_citation_file_is_in_step_with_the_package_and_its_licence():
    cited = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert {"cff-version", "message", "title", "authors"} <= cited.keys()  # The format requires these.
    assert (cited["version"], cited["license"]) == (project["version"], project["license"])
    holder = re.search(r"Copyright \(c\) \d+ (.*)", (ROOT / "LICENSE").read_text(encoding="utf-8"))[1]
    assert cited["authors"] == [{"name": holder}]
    assert [(each["title"], each["year"]) for each in cited["references"]] == [(THESIS.title, THESIS.year)]
