//! Internal to Ochre: the ochre command.
