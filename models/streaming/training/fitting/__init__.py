"""Tools for fitting: class weights, the optimizer and calibration."""
