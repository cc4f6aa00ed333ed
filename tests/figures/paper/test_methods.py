import re
from dataclasses import replace

from core.data.catalogue import CATALOGUE
from core.figures.paper import citations
from core.methods import METHODS


def test_the_paragraph_gives_the_true_settings(studied):
    paragraph = studied.methods()
    for fact in (
        "laplace (Daxberger et al., “Laplace Redux",
        "and point on the same 120 images of MNIST (embedded sample) (LeCun et al.",
        "Gaussian noise (σ: 0.1, 0.25, 0.5 and 1).",
        "5 draws (1 draw for point)",
        "by epistemic uncertainty (total uncertainty for point)",
        "The seed was 0.",
    ):
        assert fact in paragraph
    assert "Poisson" not in paragraph
    assert "Bulatov" not in paragraph  # The embedded letters are not his.
    assert "mutual information" in replace(studied, settings=replace(studied.settings, measure="entropy")).methods()


def test_it_claims_nothing_that_was_not_done_and_keeps_failures_and_caveats(awkward):
    paragraph = awkward.methods()
    assert not re.search("timed|hypotheses|shifts", paragraph)
    for fact in ("the mean of 2 runs", "seeds were 0 and 1", "<u>bad_ failed", "it saw <s>100% of it."):
        assert fact in paragraph


def test_bibtex_has_each_cited_work_once(studied):
    cited = re.findall(r"\\cite\{(.*?)\}", studied.methods(latex=True))
    assert re.findall(r"^@\w+\{(\w+),", studied.bibtex(), re.MULTILINE) == list(dict.fromkeys(cited))
    assert r"Bottou, L\'{e}on" in studied.bibtex()


def test_works_are_listed_under_names_that_exist_and_have_keys_of_their_own():
    assert citations.OF_METHOD.keys() <= METHODS.keys()
    assert citations.OF_DATA.keys() <= CATALOGUE.keys()
    works = {*citations.OF_METHOD.values(), *citations.OF_DATA.values()}
    assert len({work.key for work in works}) == len(works)
