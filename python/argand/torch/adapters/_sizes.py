"""From how many elements an adapter was measured to repay the fixed cost of its call, on the CPU with gradients."""

# For layers that spend their time on moduli, phases or exponentials, where PyTorch is slowest.
LEAST_FOR_COSTLY = 4096
# For layers that are a few plain passes over their input.
LEAST_FOR_CHEAP = 16384
