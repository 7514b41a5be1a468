"""Fitting and predicting on Dask, which is the extra ``dask``."""
