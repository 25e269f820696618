"""What `Step` is made of: options, parameters, gradients and the `state_dict`."""
