"""The works that a methods paragraph may cite. Each is written once, for the prose and for BibTeX alike."""

from typing import NamedTuple

from .escaping import latex_text

NEURIPS = "Advances in Neural Information Processing Systems"
ICML = "International Conference on Machine Learning"
ICLR = "International Conference on Learning Representations"
AAAI = "AAAI Conference on Artificial Intelligence"
_VENUE_FIELDS = {
    "inproceedings": "booktitle",
    "article": "journal",
    "book": "publisher",
    "techreport": "institution",
    "misc": "howpublished",
}


class Work(NamedTuple):
    authors: str  # As BibTeX has them: "Family, Given and Family, Given".
    title: str
    venue: str
    year: int
    kind: str = "inproceedings"

    @property
    def families(self) -> list[str]:
        return [each.partition(",")[0] for each in self.authors.split(" and ")]

    @property
    def key(self) -> str:
        """The first author, the year and the title's first long word, as in lecun1998gradient."""
        word = next(each for each in self.title.replace("-", " ").split() if len(each) > 3)
        return f"{self.families[0].split()[-1]}{self.year}{word.strip(':')}".lower()

    @property
    def in_prose(self) -> str:
        names = " and ".join(self.families) if len(self.families) < 3 else f"{self.families[0]} et al."
        return f"{names}, “{self.title}”, {self.year}"

    @property
    def bibtex(self) -> str:
        fields = {"author": self.authors, "title": self.title, _VENUE_FIELDS[self.kind]: self.venue, "year": self.year}
        written = {name: latex_text(str(value)) for name, value in fields.items()}
        written["title"] = f"{{{written['title']}}}"  # The inner braces keep its capitals.
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in written.items())
        return f"@{self.kind}{{{self.key},\n{lines}}}\n"


THESIS = Work(
    "Elshamouty, Alaa",
    "On the Reliability of the Uncertainty Quantified by a Convolutional Bayesian Neural Network",
    "Bachelor's thesis, Radboud University", 2021, "misc",
)  # fmt: skip
BOOTSTRAP = Work(
    "Efron, Bradley and Tibshirani, Robert J.", "An Introduction to the Bootstrap", "Chapman & Hall", 1993, "book"
)
ECE = Work(
    "Pakdaman Naeini, Mahdi and Cooper, Gregory F. and Hauskrecht, Milos",
    "Obtaining Well Calibrated Probabilities Using Bayesian Binning", AAAI, 2015,
)  # fmt: skip
AURC = Work(
    "Geifman, Yonatan and Uziel, Guy and El-Yaniv, Ran",
    "Bias-Reduced Uncertainty Estimation for Deep Neural Classifiers", ICLR, 2019,
)  # fmt: skip
AUROC = Work(
    "Hendrycks, Dan and Gimpel, Kevin",
    "A Baseline for Detecting Misclassified and Out-of-Distribution Examples in Neural Networks", ICLR, 2017,
)  # fmt: skip

_CIFAR = Work(
    "Krizhevsky, Alex",
    "Learning Multiple Layers of Features from Tiny Images",
    "University of Toronto",
    2009,
    "techreport",
)
OF_DATA = {
    "mnist": Work(
        "LeCun, Yann and Bottou, Léon and Bengio, Yoshua and Haffner, Patrick",
        "Gradient-Based Learning Applied to Document Recognition", "Proceedings of the IEEE", 1998, "article",
    ),
    "cifar10": _CIFAR,
    "cifar100": _CIFAR,
    "notmnist": Work("Bulatov, Yaroslav", "notMNIST dataset", "Blog post", 2011, "misc"),
    "fashion-mnist": Work(
        "Xiao, Han and Rasul, Kashif and Vollgraf, Roland",
        "Fashion-MNIST: a Novel Image Dataset for Benchmarking Machine Learning Algorithms",
        "arXiv:1708.07747", 2017, "misc",
    ),
    "omniglot": Work(
        "Lake, Brenden M. and Salakhutdinov, Ruslan and Tenenbaum, Joshua B.",
        "Human-Level Concept Learning through Probabilistic Program Induction", "Science", 2015, "article",
    ),
}  # fmt: skip
# The other embedded sets are drawn by Doubtscope, and are no part of the sets that they stand in for.
OF_DATA |= {f"{name}-sample": OF_DATA[name] for name in ("mnist", "cifar10", "fashion-mnist")}

_VARIATIONAL = Work(
    "Blundell, Charles and Cornebise, Julien and Kavukcuoglu, Koray and Wierstra, Daan",
    "Weight Uncertainty in Neural Networks", ICML, 2015,
)  # fmt: skip
OF_METHOD = {
    "variational": _VARIATIONAL,
    "thesis": THESIS,
    "ensemble": Work(
        "Lakshminarayanan, Balaji and Pritzel, Alexander and Blundell, Charles",
        "Simple and Scalable Predictive Uncertainty Estimation using Deep Ensembles", NEURIPS, 2017,
    ),
    "dropout": Work(
        "Gal, Yarin and Ghahramani, Zoubin",
        "Dropout as a Bayesian Approximation: Representing Model Uncertainty in Deep Learning", ICML, 2016,
    ),
    "laplace": Work(
        "Daxberger, Erik and Kristiadi, Agustinus and Immer, Alexander and Eschenhagen, Runa and Bauer, Matthias and "
        "Hennig, Philipp",
        "Laplace Redux – Effortless Bayesian Deep Learning", NEURIPS, 2021,
    ),
    "sgmcmc": Work(
        "Zhang, Ruqi and Li, Chunyuan and Zhang, Jianyi and Chen, Changyou and Wilson, Andrew Gordon",
        "Cyclical Stochastic Gradient MCMC for Bayesian Deep Learning", ICLR, 2020,
    ),
    "temperature": Work(
        "Guo, Chuan and Pleiss, Geoff and Sun, Yu and Weinberger, Kilian Q.",
        "On Calibration of Modern Neural Networks", ICML, 2017,
    ),
}  # fmt: skip
