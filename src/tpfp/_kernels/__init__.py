"""Compiled loops, by subject: checked arrays in, arrays out, no messages."""
