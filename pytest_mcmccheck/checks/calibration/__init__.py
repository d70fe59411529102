"""Simulation-based calibration (SBC) of a whole fit."""
