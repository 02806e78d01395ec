//! Internal to Ochre: the vectorizer.

#![forbid(unsafe_code)]
