//! Analysis: the child process that runs the models, and the thread that supervises it and turns results into markers.

pub mod child;
pub mod health;
mod markers;
pub mod protocol;
pub mod state;
pub mod supervisor;
mod thread;
pub mod trial;

pub use markers::MarkerPublisher;
pub use thread::AnalysisThread;
