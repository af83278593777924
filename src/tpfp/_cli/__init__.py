"""The `tpfp` command: from files of predictions to a report or a verdict."""
