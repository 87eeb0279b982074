//! The real binary, with real GStreamer and the bundled models.
//!
//! Nothing here measures time: each test waits, generously, until something holds.
#![cfg(feature = "cart")]

mod analyze;
mod check;
mod config;
mod controls;
mod dicom;
mod display;
mod doctor;
mod eus;
mod faults;
mod files;
mod import;
#[path = "../kit/mod.rs"]
mod kit;
mod offline_study;
mod picture;
mod pipeline;
mod policy;
mod privacy;
mod real_data;
mod real_video;
mod recovery;
mod reference;
mod service;
mod signals;
mod study;
