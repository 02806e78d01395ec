//! Internal to Ochre: the objects and rules of OpenCL.
