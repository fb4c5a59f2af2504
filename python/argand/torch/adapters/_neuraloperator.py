"""The layers of neuraloperator."""
