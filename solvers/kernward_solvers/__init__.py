"""The built-in operations and solvers: an ordinary Kernward plugin."""
