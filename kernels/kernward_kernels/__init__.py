"""Source files of the built-in kernels, shipped as package data."""

from pathlib import Path

FOLDER = Path(__file__).parent
