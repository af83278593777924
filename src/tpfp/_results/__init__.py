"""What the public calls return: counts, matrices and curves, and their stored form."""
