//! From a picture to findings.

pub mod analyser;
