"""The parts of `tpfp.integrations.spark`. Those that run on workers need only Arrow."""
