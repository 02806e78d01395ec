//! Internal to Ochre: the C boundary, built as libochre.so.
