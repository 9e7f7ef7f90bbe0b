"""Figures. Each function draws on `ax`, or on a new figure, and returns the axes."""

from .comparison import comparison_plot
from .graph import hyperedge_plot, kernel_plot, node_plot
from .statistics import calibration_plot, coverage_plot, size_plot

__all__ = [
    "calibration_plot",
    "comparison_plot",
    "coverage_plot",
    "hyperedge_plot",
    "kernel_plot",
    "node_plot",
    "size_plot",
]
