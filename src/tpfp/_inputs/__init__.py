"""Whatever users pass becomes checked NumPy arrays here. Each check happens once."""
