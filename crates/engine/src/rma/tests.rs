//! Windows on the simulated network.
