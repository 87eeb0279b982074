//! Turns the parser's complaints into advice.

use serde::de::DeserializeOwned;

use super::schema;

/// How alike two words must be, from 0 to 1, for one to pass for a slip of the other.
const ALIKE: f64 = 0.75;

/// A key or keyword that serde does not know, and those that it does. It gives them only as prose.
pub struct Unknown<'a> {
    is_key: bool,
    pub word: &'a str,
    pub valid: Vec<&'a str>,
}

impl<'a> Unknown<'a> {
    pub fn from_message(message: &'a str) -> Option<Self> {
        let key = message.strip_prefix("unknown field `");
        let rest = key.or(message.strip_prefix("unknown variant `"))?;
        let (word, valid) = rest.rsplit_once("`, expected ")?;
        Some(Self { is_key: key.is_some(), word, valid: valid.split('`').skip(1).step_by(2).collect() })
    }

    /// The valid word that this is, but for its letter case and punctuation.
    pub fn same_word(&self) -> Option<&'a str> {
        self.valid.iter().copied().find(|&valid| normalised(valid) == normalised(self.word))
    }
}

/// Without the differences of letter case and punctuation that a file may have.
pub fn normalised(word: &str) -> String {
    word.trim().to_lowercase().replace('-', "_")
}

/// "; did you mean `x`?", or nothing if no candidate is close.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let word: String = normalised(word).chars().take(64).collect();
    let scored =
        candidates.into_iter().map(|candidate| (strsim::jaro_winkler(&word, &normalised(candidate)), candidate));
    let nearest = scored.filter(|(score, _)| *score >= ALIKE).max_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map(|(_, candidate)| format!("; did you mean `{candidate}`?")).unwrap_or_default()
}

/// `line` is the one that the message is about.
pub fn explain<T: DeserializeOwned>(message: &str, line: &str) -> String {
    if let Some(Unknown { is_key, word, valid }) = Unknown::from_message(message) {
        let kind = if is_key { "key" } else { "value" };
        let list = valid.join("`, `");
        let homes = if is_key { homes::<T>(word, &valid) } else { Vec::new() };
        let advice = match did_you_mean(word, valid) {
            _ if !homes.is_empty() => format!(" here; it belongs {}.", homes.join(" or ")),
            advice if advice.is_empty() => ".".into(),
            advice => advice,
        };
        return format!("unknown {kind} `{word}`{advice} Valid here: `{list}`");
    }
    let setting = line.split(" #").next().unwrap_or_default();
    let hint = if message.starts_with("duplicate key") {
        "; each key, and each [table] heading, may stand only once"
    } else if setting.contains(['“', '”', '„', '‘', '’']) && !message.starts_with("invalid type") {
        "; use straight quotes (\")"
    } else if setting.contains('\u{a0}') {
        "; the line holds a non-breaking space, so type it afresh"
    } else if message.starts_with("invalid type: string") && !message.contains("expected struct") {
        "; write it with no quotes and no unit"
    } else {
        ""
    };
    format!("{}{hint}", in_plain_words(message))
}

/// Where a key of this name would be right. A common word such as `enabled` could mean anything under another
/// table, so only a compound name is taken for another table's key, unless the heading seems to be missing.
fn homes<T: DeserializeOwned>(word: &str, valid_here: &[&str]) -> Vec<String> {
    let word = normalised(word);
    let keys = schema::keys::<T>();
    let is_top_level = keys.iter().all(|key| key.split('.').next().is_some_and(|first| valid_here.contains(&first)));
    let home = |key: &String| match key.rsplit_once('.') {
        Some((table, name)) if name == word && (is_top_level || name.contains('_')) => Some(format!("under [{table}]")),
        None if *key == word => Some("above the first [table] heading".into()),
        _ => None,
    };
    keys.iter().filter_map(home).collect()
}

/// serde names Rust's types.
fn in_plain_words(message: &str) -> String {
    let (found, expected) = match message.rsplit_once(", expected ") {
        Some(parts) if message.starts_with("invalid") => parts,
        _ => return message.replace("missing field", "missing key"),
    };
    let expected = match expected {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" | "u64" | "usize" => "a whole number of 0 or more",
        "i32" | "i64" => "a whole number",
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a string" | "path string" => "text in quotes",
        "a sequence" => "a list in [brackets]",
        other if other.starts_with("struct ") || other == "a map" => "a table",
        other => other,
    };
    format!("{found}, expected {expected}")
}
