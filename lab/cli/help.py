"""The sections and the examples of `--help`."""

from collections.abc import Mapping

import click

SECTIONS = {
    "Optimizers": "optimizer optimizers learning_rate options",
    "Checks": "against expected_failures horizon",
    "What to train on": "data problem suite rerun data_dir validation",
    "Tuning and repeating": "tune seeds space budget target_loss sweep",
    "The run": "epochs batch_size schedule warmup patience seed score_every measure",
    "The net": "hidden activation custom bias init dropout l1 l2 class_weights dtype",
    "Your own file": "target task test_file test_fraction ignore categorical keep",
    "How a file is read": "encoding separator decimal sheet header",
    "Results": "out resume pdf",
    "Workers": "workers scheduler",
}

EXAMPLES = {
    "compare": {
        "Race SGD, momentum, RMSProp and Adam on a sample of MNIST": "",
        "The same on all of CIFAR-10": "--data cifar10 --epochs 5",
        "Score your own rule against tuned AdamW": "--suite quick --optimizers mine.py:TSignum",
        "Tune and race on your own table": "--data pets.csv --hidden 64 --tune",
        "Tune and race on your own loss or torch model": "--problem mine.py:Bowl --tune",
        "See how the batch size changes the ranking": "--epochs 3 --sweep batch_size=16,64,256",
    },
    "train": {
        "Train on a table until it stops improving": "--data pets.csv --target kind --out pets",
        "Train a deeper net on a sample of MNIST": "--hidden 256,128 --optimizer muon --epochs 5",
    },
    "predict": {"Save the predictions of the net in the folder pets": "pets new.csv > kinds.csv"},
    "check": {
        "Check your own rule": "mine.py:TSignum",
        "Also compare each of its steps with torch's": "mine.py:TMyAdam --against torch.optim.Adam",
        "Check your own subclass of torch.optim.Optimizer": "mine.py:MyOptimizer",
    },
    "report": {"Draw the plots of an earlier race for a paper": "results/compare-1 --pdf"},
}


def write_examples(formatter: click.HelpFormatter, command: str) -> None:
    if command in EXAMPLES:
        with formatter.section("Examples"):
            for purpose, words in EXAMPLES[command].items():
                formatter.write(f"  # {purpose}\n  voptim {command} {words}".rstrip() + "\n")


def write_options(
    formatter: click.HelpFormatter, rows: Mapping[str | None, tuple[str, str] | None]
) -> None:
    """`rows` has each option's spelling and help, by its keyword."""
    left = dict(rows)
    sections = {
        title: [left.pop(name, None) for name in names.split()] for title, names in SECTIONS.items()
    }
    sections["General"] = list(left.values())
    for title, found in sections.items():
        if shown := [row for row in found if row]:
            with formatter.section(title):
                formatter.write_dl(shown)
