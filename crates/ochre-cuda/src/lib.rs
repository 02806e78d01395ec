//! Internal to Ochre: the NVIDIA GPU device.
