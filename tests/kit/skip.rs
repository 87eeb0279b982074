//! The one way to skip a test.

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;

/// Gives what a test needs, or says that the test is skipped. With `ENDOCART_NO_SKIP` set it fails instead.
pub fn or_skip<T>(needed: Result<T, impl Display>) -> Option<T> {
    let skip = |reason: &_| {
        assert!(std::env::var_os("ENDOCART_NO_SKIP").is_none(), "{reason}");
        let line = format!("SKIPPED {}: {reason}\n", std::thread::current().name().unwrap_or_default());
        // The harness swallows what a passing test prints with `eprintln!`.
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    };
    needed.inspect_err(skip).ok()
}

/// A file or folder of real recordings, under the folder that `ENDOCART_DATA` names.
pub fn data(name: &str) -> Option<PathBuf> {
    let path =
        std::env::var_os("ENDOCART_DATA").and_then(|folder| PathBuf::from(folder).join(name).canonicalize().ok());
    or_skip(path.ok_or(format!("ENDOCART_DATA names no folder that holds `{name}`")))
}
