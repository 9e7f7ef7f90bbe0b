"""The version, for the command and for model files."""

__version__ = "0.1.0"
