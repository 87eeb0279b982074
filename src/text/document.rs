//! A TOML file, and mistakes in it with their line.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Value;

use super::advice::{self, Unknown};
use super::{KeyError, TextError, locate, read};
use crate::os::withhold::Private;

/// Far above any configuration, card or recipe.
const MAX_BYTES: u64 = 1 << 20;
/// More than any of them has keys. Each costs a parse.
const MAX_RESPELLINGS: usize = 300;
const MAX_QUOTED_LETTERS: usize = 160;

pub struct Document {
    path: PathBuf,
    text: String,
}

#[derive(Debug, thiserror::Error)]
pub struct Mistake {
    path: PathBuf,
    /// Its number and its text.
    line: Option<(usize, Private<String>)>,
    problem: Box<Problem>,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    /// The parser quotes whatever it stumbled on.
    #[error("{0}")]
    Syntax(Private<String>),
    #[error(transparent)]
    Value(KeyError),
}

impl Document {
    pub fn open(path: &Path) -> Result<Self, TextError> {
        Ok(Self { path: path.into(), text: read(path, MAX_BYTES)?.replace("\r\n", "\n").replace('\r', "\n") })
    }

    /// What a power cut leaves of a file that was being saved.
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Keys and keywords may be in any letter case, with `-` for `_`, and a number may stand in quotes.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        self.parse_respelling(MAX_RESPELLINGS)
    }

    pub(super) fn parse_respelling<T: DeserializeOwned>(&self, limit: usize) -> Result<T, Mistake> {
        let mut text = self.text.clone();
        let mut respelt = 0;
        loop {
            let error = match toml::from_str(&text) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let span = error.span().filter(|span| text.get(span.clone()).is_some());
            let respelling = span.clone().and_then(|span| respell(&text, span, error.message()));
            match respelling {
                Some((span, word)) if respelt < limit => text.replace_range(span, &word),
                _ => {
                    // The whole file's span is an empty one at its start.
                    let is_whole = |span: &Range<usize>| span.end == 0 && error.message().starts_with("missing");
                    let line = span.filter(|span| !is_whole(span)).map(|span| locate::line_at(&text, span.start));
                    let quoted = line.and_then(|line| self.text.lines().nth(line - 1)).unwrap_or_default();
                    let explanation = advice::explain::<T>(error.message(), quoted);
                    return Err(self.mistake(line, Problem::Syntax(Private(explanation))));
                }
            }
            respelt += 1;
        }
    }

    /// Adds the file and the line of the error's key.
    pub fn locate(&self, error: KeyError) -> Mistake {
        self.mistake(locate::line_of_key(&self.text, &error.key), Problem::Value(error))
    }

    fn mistake(&self, line: Option<usize>, problem: Problem) -> Mistake {
        let quote = |number: usize| {
            let letters = self.text.lines().nth(number - 1).unwrap_or_default().chars().take(MAX_QUOTED_LETTERS);
            (number, Private(letters.map(|letter| if letter.is_control() { ' ' } else { letter }).collect()))
        };
        Mistake { path: self.path.clone(), line: line.map(quote), problem: problem.into() }
    }
}

/// What to replace, and with what, where a complaint leaves no doubt of what was meant.
fn respell(text: &str, span: Range<usize>, complaint: &str) -> Option<(Range<usize>, String)> {
    let written = &text[span.clone()];
    if complaint.starts_with("invalid type: string") {
        let bare = written.trim_matches(['"', '\'']).trim();
        let is_plain = matches!(bare.parse(), Ok(Value::Integer(_) | Value::Float(_) | Value::Boolean(_)));
        return (is_plain && !written.contains('\n')).then(|| (span, bare.into()));
    }
    let unknown = Unknown::from_message(complaint)?;
    let start = span.start + written.find(unknown.word)?;
    Some((start..start + unknown.word.len(), unknown.same_word()?.into()))
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { path, line, problem } = self;
        match line {
            Some((number, text)) => write!(f, "{}, line {number}: {problem}\n{number:>5} | {text}", path.display()),
            None => write!(f, "{}: {problem}", path.display()),
        }
    }
}
