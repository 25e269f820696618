import copy
import io
import pickle

import numpy as np
import pytest

from voptim import optim
from voptim.optim import SAM, TSGD, ByName, Lookahead, TAdam, TAdamW, TMuon, VOptimizer, as_torch

torch = pytest.importorskip("torch")
nn, schedulers = torch.nn, torch.optim.lr_scheduler
LIKE_TORCH = {"epsilon": 1e-8, "epsilon_placement": "corrected", "decay_biases": True}


def cnn(dtype=torch.float64):
    torch.manual_seed(0)
    layers = nn.Conv2d(2, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(16, 3)
    return nn.Sequential(*layers).to(dtype)


def backward(model, step):
    x = torch.randn(5, 2, 4, 4, generator=torch.Generator().manual_seed(step))
    model.zero_grad()
    loss = (model(x.to(model[0].weight)) - 1).square().mean()
    loss.backward()
    return loss


def train(model, optimizer, steps, scheduler=None):
    for step in steps:
        optimizer.step(lambda step=step: backward(model, step))
        if scheduler:
            scheduler.step()
    return torch.cat([each.detach().flatten() for each in model.parameters()])


def our_adamw(params, **options):
    return as_torch(TAdamW)(params, **LIKE_TORCH, **{"weight_decay": 0.01} | options)


def assert_like_torch(run):
    torch.testing.assert_close(run(our_adamw), run(torch.optim.AdamW), rtol=1e-9, atol=1e-11)


def through_a_file(saved):
    torch.save(saved, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "schedule",
    [
        lambda o: schedulers.OneCycleLR(o, [0.1, 0.03], total_steps=13),
        lambda o: schedulers.CyclicLR(o, 0.001, 0.1, step_size_up=3, max_momentum=[0.9, 0.95]),
        lambda o: schedulers.CosineAnnealingLR(o, 10, eta_min=0.001),
        lambda o: schedulers.LambdaLR(o, lambda step: min(1, step / 4)),
    ],
)
@pytest.mark.parametrize("own", [{"weight_decay": 0.3}, {"betas": (0.5, 0.9), "eps": 0.01}])
def test_groups_and_schedulers(schedule, own):
    def run(make):
        model = cnn()
        first = {"params": model[0].parameters(), "lr": 0.05, **own}
        optimizer = make([first, {"params": model[3].parameters()}], lr=0.01)
        return train(model, optimizer, range(12), schedule(optimizer))

    assert_like_torch(run)


def test_arrays_that_join_late_or_pause_count_their_own_steps():
    def run(make):
        model = cnn()
        model[0].bias.requires_grad_(False)
        optimizer = make(model[0].named_parameters(), lr=0.05)
        train(model, optimizer, range(3))
        optimizer.add_param_group({"params": model[3].named_parameters(), "lr": 0.01})
        model[0].bias.requires_grad_(True)
        for step in range(3, 9):
            model[0].weight.requires_grad_(step % 3 > 0)
            ends = train(model, optimizer, [step])
        return ends

    assert_like_torch(run)


@pytest.mark.parametrize("cls", [TAdam, TMuon, optim.TAdafactor, Lookahead(TAdam)])
def test_a_model_may_turn_channels_last_between_steps(cls):
    ends = []
    for memory_format in (torch.contiguous_format, torch.channels_last):
        optimizer = as_torch(cls)((model := cnn()).parameters(), lr=0.01)
        train(model, optimizer, range(3))
        model.to(memory_format=memory_format)
        train(model, optimizer, range(3, 6))
        optimizer.load_state_dict(optimizer.state_dict())
        ends.append(train(model, optimizer, range(6, 9)))
    torch.testing.assert_close(*ends)


def test_tensors_are_stepped_in_place_by_one_compiled_call():
    model = cnn(torch.float32).to(memory_format=torch.channels_last)
    (ours,) = as_torch(TAdam)(model.named_parameters()).optimizers
    array = ours.parameters["0.weight"]
    assert array.ctypes.data == model[0].weight.data_ptr()
    assert ours.compiled_step({n: np.ones_like(a) for n, a in ours.parameters.items()})


def test_torchs_threads_give_the_same_bits_as_ours():
    values = np.random.default_rng(0).normal(size=(2, 300_000)).astype(np.float32)
    w = nn.Parameter(torch.tensor(values[0]))
    w.grad = torch.tensor(values[1])
    as_torch(TAdam)([w], clip_norm=1.0).step()
    TAdam({"w": values[0]}, clip_norm=1.0).Step({"w": values[1]})
    assert (w.detach().numpy() == values[0]).all()


WRAPPED = [wrapper(TAdam) for wrapper in optim.builtin_wrappers().values()]


@pytest.mark.parametrize("rule", [*optim.builtin_optimizers().values(), *WRAPPED])
def test_every_rule_resumes_exactly_from_a_file(rule):
    optimizer = as_torch(rule)((model := cnn()).parameters())
    start = train(model, optimizer, range(3))
    saved, twin = through_a_file(optimizer.state_dict()), copy.deepcopy(model)
    resumed = as_torch(rule)(twin.parameters(), lr=5.0)
    resumed.load_state_dict(saved)
    end = train(model, optimizer, range(3, 8))
    assert torch.equal(train(twin, resumed, range(3, 8)), end)
    assert not torch.equal(start, end)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_steps_its_own_model(duplicate):
    optimizer = as_torch(Lookahead(TAdam))((model := cnn()).parameters())
    train(model, optimizer, range(3))
    twins = duplicate((model, optimizer))
    assert torch.equal(train(*twins, range(4)), train(model, optimizer, range(4)))


def test_the_state_shows_what_torchs_does():
    states = []
    for make, slots in (our_adamw, ("m", "v")), (torch.optim.AdamW, ("exp_avg", "exp_avg_sq")):
        model = cnn().to(memory_format=torch.channels_last)
        train(model, optimizer := make(model.parameters()), range(1))
        state = optimizer.state[model[0].weight]
        train(model, optimizer, range(2))
        assert (list(state), len(optimizer.state)) == (["step", *slots], 4)
        states.append([int(state["step"]), *map(state.get, slots)])
    torch.testing.assert_close(*states)


@pytest.mark.parametrize(
    "edit",
    [
        lambda o, w, m: o.state[w][m].zero_(),
        lambda o, w, m: o.state[w].update({m: torch.ones_like(w), "step": torch.tensor(9.0)}),
        lambda o, w, m: o.state.update({w: copy.deepcopy(o.state[w])}),
        lambda o, w, m: o.state[w].clear(),
        lambda o, w, m: o.state.pop(w),
        lambda o, w, m: o.state.clear(),
        lambda o, w, m: o.param_groups[0]["params"].reverse(),
    ],
)
def test_an_edit_of_the_state_does_what_it_does_in_torch(edit):
    def run(make):
        optimizer = make((model := cnn()).parameters(), lr=0.05)
        train(model, optimizer, range(3))
        edit(optimizer, model[0].weight, "m" if make is our_adamw else "exp_avg")
        return train(model, optimizer, range(3, 6))

    assert_like_torch(run)


def test_what_others_keep_in_the_state_is_saved():
    make, w = as_torch(Lookahead(TAdam)), nn.Parameter(torch.ones(2))
    w.grad, optimizer, resumed = torch.ones(2), make([w]), make([w])
    optimizer.state[w]["mine"] = torch.full_like(w, 7)
    optimizer.step()
    resumed.load_state_dict(through_a_file(optimizer.state_dict()))
    for state in optimizer.state[w], resumed.state[w]:
        assert list(state) == ["step", "m", "v", "Lookahead(TAdam).step", "lead", "mine"]
        assert state["mine"].tolist() == [7, 7]


def test_a_state_that_does_not_fit_changes_nothing():
    optimizer = our_adamw((model := cnn()).parameters())
    train(model, optimizer, range(2))
    twins = copy.deepcopy((model, optimizer))
    with pytest.raises(ValueError, match="no state of as_torch"):
        optimizer.load_state_dict(torch.optim.AdamW(model.parameters()).state_dict())
    with pytest.raises(ValueError, match="shape of '0'"):
        optimizer.load_state_dict(our_adamw([*model.parameters()][::-1], lr=1).state_dict())
    assert torch.equal(train(*twins, range(2)), train(model, optimizer, range(2)))


@pytest.mark.filterwarnings("ignore:.*duplicate parameters")
def test_a_tied_weight_moves_once_and_autograd_notices():
    w = nn.Parameter(torch.ones(2))
    loss = (w * w).sum()
    loss.backward(retain_graph=True)
    as_torch(TSGD)([w, w], lr=0.25).step()
    assert w.tolist() == [0.5, 0.5]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_master_copy_adds_up_small_steps_and_follows_edits(dtype):
    w = nn.Parameter(torch.ones(2, dtype=dtype))
    w.grad = torch.ones_like(w)
    optimizer = as_torch(TSGD)([w], lr=2**-13)
    for _ in range(256):
        optimizer.step()
        saved, optimizer = optimizer.state_dict(), as_torch(TSGD)([w])
        optimizer.load_state_dict(saved)
    assert w.tolist() == [1 - 2**-5] * 2
    w.data[0] = 4
    optimizer.step()
    assert w.tolist() == [4, 1 - 2**-5]


@pytest.mark.parametrize("shape", [(12, 3), (3, 12)])
def test_a_linear_layer_gets_the_step_of_torchs_muon(shape):
    ours, theirs = (nn.Parameter(torch.zeros(shape)) for _ in range(2))
    ours.grad = theirs.grad = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    as_torch(TMuon)([ours], **TMuon.preset("torch")).step()
    torch.optim.Muon([theirs]).step()
    assert (ours - theirs).norm() < 0.05 * theirs.norm()  # Theirs iterates in bfloat16.


def test_a_kernel_gets_the_step_of_the_reference_soap():
    reference = pytest.importorskip("pytorch_optimizer").SOAP
    ours, theirs = (nn.Parameter(torch.zeros(4, 3, 2, 2)) for _ in range(2))
    options = {"lr": 0.01, "betas": (0.95, 0.95), "weight_decay": 0.0, "eps": 1e-8}
    optimizers = as_torch(optim.TSOAP)([ours], **options), reference([theirs], **options)
    torch.manual_seed(0)
    for _ in range(6):
        ours.grad = torch.randn_like(ours)
        theirs.grad = ours.grad.clone()
        for each in optimizers:
            each.step()
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def test_an_embedding_is_no_weight_matrix():
    w = nn.Parameter(torch.zeros(3, 2))
    w.grad = torch.tensor([[5.0, 1.0], [0.0, 0.0], [1.0, -1.0]])
    as_torch(TMuon)([{"params": [w], "role": "embedding"}], lr=1.0).step()
    torch.testing.assert_close(w.data, -w.grad.sign(), atol=1e-4, rtol=0)  # Adam's first step.


def test_by_name_sees_the_models_names():
    cls = ByName({"0.*": TAdam, "*": TSGD})
    (ours,) = as_torch(cls)(cnn().named_parameters()).optimizers
    assert list(ours.optimizers["*"].parameters) == ["3.weight", "3.bias"]


def test_a_wrapped_by_name_may_have_a_rule_for_a_frozen_layer():
    (model := cnn())[0].requires_grad_(False)
    cls = Lookahead(ByName({"0.*": TAdam, "*": TSGD}))
    twin = copy.deepcopy(model)
    expected = train(twin, torch.optim.SGD(twin.parameters(), 0.001), range(2))
    ends = train(model, as_torch(cls)(model.named_parameters()), range(2))
    torch.testing.assert_close(ends, expected)


def test_a_models_modules_give_the_roles_and_axes():
    layers = nn.Embedding(3, 2), nn.LayerNorm((2, 2)), nn.ConvTranspose1d(2, 3, 1), nn.Linear(2, 2)
    (model := nn.Sequential(*layers))[3].bias.requires_grad_(False)
    found = optim.bridges.torch_parameters(model)
    assert [(each.name, each.role, each.output_axis) for each in found] == [
        ("0.weight", "embedding", 0),
        ("1.weight", "gain", 0),
        ("1.bias", "bias", 0),
        ("2.weight", "weight", 1),
        ("2.bias", "bias", 0),
        ("3.weight", "weight", 0),
    ]
    assert found[0].array.ctypes.data == model[0].weight.data_ptr()


def test_a_rule_that_couples_arrays_spans_groups_or_refuses():
    def run(**own):
        groups = [{"params": (model := cnn())[0].parameters(), **own}]
        groups += [{"params": model[3].parameters()}]
        return train(model, as_torch(optim.TProdigy)(groups, clip_norm=0.1), range(9))

    optimizer = as_torch(optim.TProdigy)((whole := cnn()).parameters(), clip_norm=0.1)
    assert torch.equal(run(), train(whole, optimizer, range(9)))
    with pytest.raises(ValueError, match=r"takes all arrays together.* not in beta1"):
        run(beta1=0.5)


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.tensor(0))
        self.register_buffer("ones", torch.ones(1).expand(3))

    def forward(self, x):
        self.calls = self.calls + 1
        return x * self.ones


def test_a_second_evaluation_has_the_same_dropout_and_leaves_no_trace():
    def run(cls, **options):
        model = nn.Sequential(*cnn(), nn.BatchNorm1d(3).double(), nn.Dropout(0.5), Counting())
        ends = train(model, as_torch(cls)(model.parameters(), lr=0.1, **options), range(3))
        return ends, dict(model.named_buffers()), torch.rand(1)

    torch.testing.assert_close(run(SAM(TSGD), radius=1e-12), run(TSGD))


class TNewton(VOptimizer):
    def before_step(self, parameters):
        self.diagonal = self.hessian_times({p.name: np.ones_like(p.array) for p in parameters})

    def UpdateWeights(self, weights, gradients, state):
        weights -= gradients / self.diagonal[self.parameter.name]

    UpdateBiases = UpdateWeights


def test_a_graph_gives_the_exact_hessian():
    w = nn.Parameter(torch.tensor([3.0, 6.0]))
    optimizer = as_torch(TNewton)([w])
    w.grad = torch.ones(2)
    with pytest.raises(ValueError, match=r"call step\(closure\)"):
        optimizer.step()
    (w.grad,) = torch.autograd.grad((w**4).sum(), w, create_graph=True)
    optimizer.step()
    assert w.tolist() == [2, 4]


def test_eval_shows_the_average_and_train_undoes_it():
    w = nn.Parameter(torch.zeros(1, dtype=torch.float64))
    w.grad = torch.full_like(w, 50)
    optimizer = as_torch(optim.TScheduleFreeAdamW)([w], lr=1.0)
    optimizer.step(), optimizer.step()
    trained = w.item()
    optimizer.eval()
    assert w.item() == pytest.approx(-1.5)
    with pytest.raises(RuntimeError, match=r"optimizer\.train"):
        optimizer.step()
    optimizer.train()
    assert w.item() == trained


def test_a_bad_gradient_in_any_group_moves_nothing():
    a, b = (nn.Parameter(torch.ones(1)) for _ in range(2))
    a.grad, b.grad = torch.ones(1), torch.tensor([torch.nan])
    optimizer = as_torch(TSGD)([{"params": [("a", a)], "momentum": 0.5}, {"params": [("b", b)]}])
    with pytest.raises(FloatingPointError, match="'b'"):
        optimizer.step()
    assert a.item() == 1


def test_refusals_name_their_cause():
    with pytest.raises(TypeError, match="'z' is complex"):
        as_torch(TSGD)([("z", nn.Parameter(torch.ones(1, dtype=torch.cfloat)))])
    table = nn.Embedding(3, 2, sparse=True)
    table(torch.tensor([1])).sum().backward()
    with pytest.raises(TypeError, match="gradient of 'weight' is sparse"):
        as_torch(TSGD)(table.named_parameters()).step()
    with pytest.raises(TypeError, match="Did you mean 'weight_decay'"):
        as_torch(TSGD)([{"params": table.parameters(), "weight_decai": 0.1}])
    with pytest.raises(ValueError, match="beta1 must be"):
        as_torch(TAdam)(table.parameters(), betas=(2, 0.9))
