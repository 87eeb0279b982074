//! The trainer's tests, in one binary so that libtorch is linked once.

mod annotations;
mod colon;
mod eus;
mod eval;
mod figures;
mod fixture;
mod gfp;
mod hardening;
mod labels;
mod manifests;
mod optimiser;
mod own_data;
mod patches;
mod recipes;
mod runs;
mod scores;
mod transformer;
mod wall;
