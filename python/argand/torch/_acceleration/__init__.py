"""What `accelerate` is made of."""
