"""Cluster a whole study on Dask."""
