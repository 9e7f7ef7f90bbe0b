"""The tags and keys of the public classes that a model may hold. Internal ones declare their own, with `saved`."""

from .. import bayes, kernels
from ..bayes.curvature import Curvature
from ..bayes.posterior import Evidence
from ..io.encoding import Column, Encoding
from ..kernels.kriging import Kriging
from ..lifting import HypergraphKernelLifting, KHopLifting, KNNLifting, MultiscaleKernelLifting
from ..parts import saved

saved("heat kernel", "t")(kernels.Heat)
saved("Matérn kernel", "nu", "kappa")(kernels.Matern)
saved("kriging", "kernel", "ridge")(Kriging)
saved(
    "kernel lifting",
    *("graph_kernel", "feat_kernel", "C", "fraction", "threshold", "k", "t", "nu", "kappa", "gamma"),
    *("laplacian", "way", "feature_lifting", "random_state"),
)(HypergraphKernelLifting)
saved("multiscale lifting", "scales", "kernels", "edges", "feature_lifting", "random_state")(MultiscaleKernelLifting)
saved("k-hop lifting", "k", "feature_lifting", "random_state")(KHopLifting)
saved("kNN lifting", "k", "feature_lifting", "random_state")(KNNLifting)

saved("column", "name", "fill", "marks_gaps", "offset", "categories")(Column)
saved("encoding", "columns", "target", "class_names", "options")(Encoding)

saved("posterior's labels", "train", "val", "y_train", "y_val", "classes")(Evidence)
saved("curvature", "values", "left", "right")(Curvature)
saved("draws", "outputs", "noise")(bayes.Draws)
saved(
    "Laplace",
    *("weights", "structure", "prior_precision", "noise", "refit", "link", "samples", "random_state"),
    *("net_", "evidence_", "curvature_", "shift_", "prior_precision_", "noise_", "log_marginal_likelihood_"),
)(bayes.Laplace)
saved("ensemble", "members", "training", "random_state", "nets_", "evidence_", "noise_")(bayes.Ensemble)
saved("dropout", "samples", "random_state", "net_", "evidence_", "noise_")(bayes.MCDropout)
saved("graph GP", "kernel", "random_state", "net_", "evidence_", "kriging_", "amplitude_")(bayes.GraphGP)
