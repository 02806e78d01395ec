//! Internal to Ochre: finds faults in kernels.
