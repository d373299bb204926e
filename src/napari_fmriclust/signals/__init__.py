"""Mask, clean and smooth runs into a matrix of series."""
