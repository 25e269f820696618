"""Our loops run on torch's threads while they work beside it."""

import functools
from typing import Any

import torch

from .. import compiler


@functools.cache
def torchs_threads() -> Any:
    return compiler.OpenMPThreads(torch._C.__file__)
