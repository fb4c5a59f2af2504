"""Linear systems and decompositions, with the signatures of `torch.linalg`."""

__all__: list[str] = []
