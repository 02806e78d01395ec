"""Ochre, an OpenCL driver. This package holds the driver and the `ochre` command; it has no Python interface."""
