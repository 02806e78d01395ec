//! Internal to Ochre: IR to machine code or PTX.
