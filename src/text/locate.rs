//! Finds a key's line in a TOML file, so that a check needs to know nothing of the file's layout.

use toml::de::DeTable;

use super::advice::normalised;

pub fn line_at(text: &str, offset: usize) -> usize {
    text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1
}

/// The line of a dotted key or, if the file leaves that out, of the nearest table above it.
pub fn line_of_key(text: &str, dotted_key: &str) -> Option<usize> {
    let document = DeTable::parse(text).ok()?;
    let mut table = Some(document.get_ref());
    let mut line = None;
    for name in dotted_key.split('.').map(normalised) {
        let found = table.and_then(|table| table.iter().find(|(key, _)| normalised(key.get_ref()) == name));
        let Some((key, value)) = found else { break };
        line = Some(line_at(text, key.span().start));
        table = value.get_ref().as_table();
    }
    line
}
