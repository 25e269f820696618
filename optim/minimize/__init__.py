"""Minimize a function with any optimizer, alone or as a method for SciPy."""

from .descent import minimize
from .for_scipy import scipy_method

__all__ = ["minimize", "scipy_method"]
