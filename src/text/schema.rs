//! The keys that a type takes.

use serde::de::DeserializeOwned;

use super::advice::Unknown;

/// Every key, dotted, of a type whose tables refuse unknown keys. It is asked for one that it cannot know, and
/// answers with those that it does; printing a value would leave out the keys that are not set.
pub fn keys<T: DeserializeOwned>() -> Vec<String> {
    under::<T>("")
}

fn under<T: DeserializeOwned>(prefix: &str) -> Vec<String> {
    let Err(error) = toml::from_str::<T>(&format!("{prefix}'?' = 0")) else { return Vec::new() };
    if !error.message().starts_with("unknown field `?`") {
        return Vec::new();
    }
    let unknown = Unknown::from_message(error.message());
    let expand = |name| match under::<T>(&format!("{prefix}{name}.")) {
        none if none.is_empty() => vec![format!("{prefix}{name}")],
        keys => keys,
    };
    unknown.into_iter().flat_map(|unknown| unknown.valid).flat_map(expand).collect()
}
