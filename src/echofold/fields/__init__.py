"""Forecasting a field on a grid, with one small network copied over overlapping patches."""
