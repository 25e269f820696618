"""The machinery behind `fused` and the net's kernels. Writing an optimizer needs none of it."""
