"""Compile the kernels that a wheel ships. Nothing in this folder is installed."""
