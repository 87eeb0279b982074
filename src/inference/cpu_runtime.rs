//! Finds and loads OpenVINO's libraries.

use std::path::PathBuf;
use std::sync::OnceLock;

/// The scripts fetch the same one.
const VERSION: &str = include_str!("../../packaging/openvino-version").trim_ascii();

#[derive(Clone, Debug, thiserror::Error)]
pub enum RuntimeError {
    #[error("the CPU runtime, OpenVINO, is not installed; fetch it with: {}", install_command())]
    Missing,
    /// In the loader's words.
    #[error("{0}")]
    Load(String),
}

/// Gives the file that was loaded.
pub fn load() -> Result<PathBuf, RuntimeError> {
    static LOADED: OnceLock<Result<PathBuf, RuntimeError>> = OnceLock::new();
    let load = || {
        let mut files = folders().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        let file = files.find(|file| file.file_name().to_string_lossy().starts_with("libopenvino_c.so"));
        let path = file.ok_or(RuntimeError::Missing)?.path();
        openvino_sys::library::load_from(&path).map_err(RuntimeError::Load)?;
        Ok(path)
    };
    LOADED.get_or_init(load).clone()
}

fn users_folder() -> Option<PathBuf> {
    let data = std::env::var_os("XDG_DATA_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(data.or_else(|| Some(std::env::home_dir()?.join(".local/share")))?.join("endocart"))
}

/// In order: by name, beside a build, where the package has it, where `make` puts it, and where `pip` does.
fn folders() -> Vec<PathBuf> {
    let beside = |path| std::env::current_exe().ok().map(|binary| binary.with_file_name(path));
    let users = |path| Some(users_folder()?.join(path));
    let named = std::env::var_os("ENDOCART_OPENVINO").map(PathBuf::from);
    [named, beside("openvino"), beside("../lib/endocart/openvino"), users("openvino"), users("wheel/openvino/libs")]
        .into_iter()
        .flatten()
        .collect()
}

fn install_command() -> String {
    let wheel = users_folder().unwrap_or_default().join("wheel");
    let quoted = wheel.to_string_lossy().replace('\'', r"'\''");
    format!("python3 -m pip install --no-deps --upgrade --target '{quoted}' openvino=={VERSION}")
}
