import pytest

from voptim.optim import builtin_optimizers


@pytest.fixture(params=builtin_optimizers().values(), ids=builtin_optimizers().keys())
def cls(request):
    """Each built-in optimizer in turn."""
    return request.param
