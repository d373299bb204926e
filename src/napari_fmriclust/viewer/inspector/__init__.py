"""The cluster inspector: a table and tabs that listen to one model and act through a controller."""
