//! Internal to Ochre: the CPU device.
