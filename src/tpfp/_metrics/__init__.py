"""The functions of scikit-learn, with its names, signatures and results."""
