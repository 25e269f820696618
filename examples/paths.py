"""Why momentum helps: four optimizers in a ravine, and in Rosenbrock's curved valley."""

from voptim.lab import plot_paths

for surface in ("ravine", "rosenbrock"):
    figure = plot_paths("sgd,momentum,rmsprop,adam", surface)
    figure.savefig(f"paths-{surface}.png", dpi=120)
    print(f"Wrote paths-{surface}.png")
