import math
import pickle

import cloudpickle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from processes import python

from voptim.optim import fused, summed, thread_limit
from voptim.optim.compiler.tracing.symbols import FORMULAS


def signum_rule(w, g, velocity, rate, momentum):
    velocity = momentum * velocity + (1 - momentum) * g
    return w - rate * np.sign(velocity), velocity


signum = fused(signum_rule)
dot = summed(lambda a, b: a * b)


def normal(*shape, dtype=np.float32, count=3):
    rng = np.random.default_rng(0)
    return [np.array(rng.normal(size=shape), dtype) for _ in range(count)]


@given(
    shape=st.sampled_from([(), (0,), (1,), (1003,), (7, 5), (2, 3, 4), (301, 199)]),
    dtype=st.sampled_from([np.float32, np.float64]),
    momentum=st.floats(0, 0.99),
)
def test_a_rule_does_what_its_numpy_reading_does(shape, dtype, momentum):
    w, g, velocity = normal(*shape, dtype=dtype)
    expected = signum_rule(w, g, velocity, 0.25, momentum)
    signum(w, g, velocity, 0.25, momentum)
    np.testing.assert_allclose([w, velocity], expected, atol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("view", [np.transpose, lambda a: a[::2, ::-3], lambda a: a[:, 1]])
def test_any_layout_is_updated_in_place(view):
    whole, *_ = normal(300, 400)
    expected = whole.copy()
    g, velocity, _ = normal(*view(whole).shape)
    g = g.astype(">f8")
    g.flags.writeable = False
    view(expected)[...] = signum_rule(view(whole), g, velocity, 0.25, 0.5)[0]
    signum(view(whole), g, velocity, 0.25, 0.5)
    np.testing.assert_array_equal(whole, expected)


@pytest.mark.parametrize("order", "<>")
def test_a_byte_order_that_is_spelled_out_changes_nothing(order):
    w, g = np.ones((2, 3)).astype(np.dtype(float).newbyteorder(order))
    assert dot(w, 2 * g) == dot(w, w) + 3 == 6


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("half", [0, 1])
def test_every_function_gives_numpys_values(half):
    """numba has its own code for each, which may differ at zero, infinity or NaN."""
    values = [0.0, -0.0, 0.5, -0.5, 1, -1, 2.5, 0.1, -3, 80, 1e-30, np.inf, -np.inf, np.nan]
    x, y = (each.ravel() for each in np.meshgrid(values, values))
    functions = [np.floor_divide, *(getattr(np, name) for name in FORMULAS if name in vars(np))]
    calls = tuple((each, getattr(each, "nin", 3)) for each in functions[half::2])
    rule = fused(lambda w, _, x, y, *__: (w, x, y, *[f(*(x, y, x)[:n]) for f, n in calls]))
    results = np.zeros((len(calls), x.size))
    rule(np.zeros(x.size), None, x, y, *results)
    for (function, n), result in zip(calls, results, strict=True):
        expected = function(*(x, y, x)[:n])
        np.testing.assert_allclose(result, expected, rtol=1e-14, err_msg=function.__name__)


def test_literals_keep_float32_and_scalars_keep_their_precision():
    @fused
    def rule(w, g, beta):
        return (g + 1e-9 - g) * 1e9 + (1 - beta) * 1e9  # The first term is 1 in float64.

    rule(w := np.zeros(99, np.float32), np.ones(99, np.float32), 1 - 2e-9)
    np.testing.assert_allclose(w, 2, rtol=1e-6)


def test_branches_helpers_and_powers():
    def softened(x, limit=2):
        return math.copysign(min(abs(x), limit), x)

    rule = fused(lambda w, g: 0 if g > 1 else softened(w) ** 3 + math.pi * abs(g) ** 0.5)
    w, g, _ = normal(500)
    expected = np.where(g > 1, 0, w.clip(-2, 2) ** 3 + np.pi * np.abs(g) ** 0.5)
    rule(w, g)
    np.testing.assert_allclose(w, expected, atol=1e-5)


def test_none_reads_as_zero_and_does_not_mix_with_arrays():
    w, g, velocity = np.zeros(3), np.ones(3), np.full(3, -9.0)
    for state in (None, velocity, None):
        signum(w, g, state, 1.0, 0.5)
    assert (w.tolist(), velocity.tolist()) == ([-1] * 3, [-4] * 3)


def test_subnormals_are_stored_as_zero_and_nan_is_kept():
    w, g, velocity = np.zeros(2, "f"), np.array([0, np.nan], "f"), np.full(2, 2e-38, "f")
    signum(w, g, velocity, 1.0, 0.25)
    np.testing.assert_array_equal(velocity, [0, np.nan])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((2, 3)), np.ones((3, 2)), np.ones((2, 3)), 1, 1), "one shape"),
        ((np.ones((2, 3)), np.ones(6), np.ones((2, 3)), 1, 1), "one shape"),
        ((np.ones(3, int), np.ones(3), np.ones(3), 1, 1), "float32 or float64"),
        ((np.ones(3), np.ones(3), np.broadcast_to(1.0, 3), 1, 1), "read-only"),
        ((np.ones(3), np.ones(3), np.ones(3), 1, np.ones(3)), "arrays first"),
        ((np.ones(3), np.ones(3), np.ones(3), 1), "signum_rule"),
    ],
)
def test_bad_arguments_are_refused_before_any_change(arguments, message):
    signum(np.ones(3), np.ones(3), np.ones(3), 1, 1)  # So the compiled form sees them first.
    with pytest.raises((TypeError, ValueError), match=message):
        signum(*arguments)
    assert (arguments[0] == 1).all()


def test_a_rule_that_forgets_its_state_or_is_not_maths_is_refused():
    with pytest.raises(TypeError, match="must return 2 number"):
        fused(lambda w, g, m: w - m - g)(*normal(3))
    with pytest.raises(TypeError, match=r"line \d+: <lambda> cannot be fused"):
        fused(lambda w, g: w.upper())(*normal(3, count=2))


@pytest.mark.parametrize("size", [0, 5, 2049, 300_001])
def test_sums_are_accurate_and_the_same_on_any_threads(size):
    a, b, _ = normal(size)
    with thread_limit(1):
        alone = dot(a, b)
    assert dot(a, b) == alone == pytest.approx(math.fsum(a.astype(float) * b), abs=1e-3)


def test_a_used_rule_can_be_sent_to_another_process():
    double = fused(lambda w, g: w + 2 * g)
    double(w := np.zeros(2), np.ones(2))
    pickle.loads(cloudpickle.dumps(double))(w, np.ones(2))
    assert w.tolist() == [4, 4]


def test_the_cache_follows_edits_factories_and_damage(tmp_path):
    """The rules come from `python -c`, which has no source file, as at a prompt."""
    program = """
        import numpy as np, other
        from voptim.optim import fused
        make = lambda k: fused(lambda w, g: other.helper(g) * k + other.SHIFT)
        for k in {}:
            make(k)(w := np.zeros(1), np.ones(1))
            print(w.item())
    """

    def results(factors, helper, shift):
        (tmp_path / "other.py").write_text(f"SHIFT = {shift}\ndef helper(g): return g + {helper}")
        cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        return list(map(float, python(program.format(factors), tmp_path, **cache).split()))

    assert results([2], 1, 0) == [4]
    assert results([3], 1, 0) == [6]
    files = {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/**/*.nb?")}
    assert results([3, 2], 1, 0) == [6, 4]
    assert files
    assert files == {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/**/*.nb?")}
    assert results([2], 5, 0) == [12]
    for path in files:
        path.write_bytes(path.read_bytes()[:50])
    assert results([2], 1, 0) == [4]
    assert results([2], 1, 7) == [11]
    for path in (files := list(tmp_path.glob("cache/**/loops.*.nbc"))):
        content = bytearray(path.read_bytes())
        content[len(content) // 3] ^= 1
        path.write_bytes(content)
    damaged = {path.read_bytes() for path in files}
    assert results([2], 1, 7) == [11]
    assert {path.read_bytes() for path in files} != damaged  # It was noticed, and compiled again.


def test_a_shared_cache_is_not_loaded_by_a_cpu_with_other_vectors(tmp_path):
    """Clusters set NUMBA_CPU_NAME, and numba then takes all their CPUs for one."""
    program = """
        import numpy as np
        from voptim.optim import fused
        from voptim.optim.compiler import jit

        jit.HAS_AVX512 = {}
        fused(lambda w: w + 1)(np.zeros(1))
    """

    def written(has_avx512):
        cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_CPU_NAME": "generic"}
        python(program.format(has_avx512), tmp_path, **cache)
        return [path.stat().st_mtime_ns for path in tmp_path.glob("cache/**/loops.*.nbc")]

    assert written(False) != written(True)


def test_numbas_switch_for_debugging_is_named_as_the_cause(tmp_path):
    program = """
        import numpy as np
        from voptim.optim import summed

        try:
            summed(lambda x: x)(np.ones(1))
        except RuntimeError as error:
            print(error)
    """
    assert "unset NUMBA_DISABLE_JIT" in python(program, tmp_path, NUMBA_DISABLE_JIT="1")


def test_rules_run_where_no_folder_can_be_written(tmp_path):
    program = """
        import errno, os
        import numba, numpy as np
        from voptim.optim import TSGD

        def read_only(*arguments, **keywords):
            raise OSError(errno.EROFS, "Read-only file system")

        os.makedirs = read_only  # File modes would not stop root.
        TSGD({"w": (w := np.ones(1))}, learning_rate=0.5).Step({"w": np.ones(1)})
        print(w.item())
    """
    assert python(program, tmp_path) == "0.5"
