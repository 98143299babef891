"""The paper's nine classifiers. This file only names them, so that `--help` need not load them."""

from enum import StrEnum


class ClassifierName(StrEnum):
    """In the order of the paper's Table II."""

    random_forest = "random-forest"
    rbf_network = "rbf-network"
    pegasos_svm = "pegasos-svm"
    rep_tree = "rep-tree"
    naive_bayes = "naive-bayes"
    bayes_net = "bayes-net"
    c45_tree = "c45-tree"
    decision_table = "decision-table"
    hoeffding_tree = "hoeffding-tree"


SAVABLE = (ClassifierName.random_forest, ClassifierName.rep_tree, ClassifierName.c45_tree)
WHY_NOT_SAVED = (
    f"cannot be saved, since a model file holds only plain trees: choose {', '.join(SAVABLE)}; "
    "the other classifiers work for ranking, and in Python without saving"
)
