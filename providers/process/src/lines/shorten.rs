//! Keeps a line within a limit without breaking its JSON.
//!
//! A request cut at a byte would no longer parse, and the child would wait for ever for its answer.
//! So past the limit only the ends of long strings are dropped, and what follows them is kept.

use super::Line;

/// Room past the limit for the rest of the structure.
const SLACK: usize = 64 << 10;
/// Strings this short, such as keys and ids, stay whole.
const SHORT_STRING: usize = 256;
/// A surrogate pair in escapes. Broken text may go on for ever without the start of a character.
const LONGEST_CHARACTER: usize = 12;

#[derive(Debug)]
pub(super) struct Shortener {
    limit: usize,
    kept: Vec<u8>,
    /// Set once the line has passed the limit.
    scanner: Option<Scanner>,
}

impl Shortener {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, kept: Vec::new(), scanner: None }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let (within, beyond) = bytes.split_at(bytes.len().min(self.limit.saturating_sub(self.kept.len())));
        self.kept.extend_from_slice(within);
        if beyond.is_empty() {
            return;
        }
        let scanner = self.scanner.get_or_insert_with(|| Scanner::after(&self.kept));
        for &byte in beyond {
            if self.kept.len() >= self.limit + SLACK {
                return;
            }
            if scanner.keeps(byte) {
                self.kept.push(byte);
            }
        }
    }

    pub(super) fn take(&mut self) -> Line {
        let mut bytes = std::mem::take(&mut self.kept);
        bytes.pop_if(|byte| *byte == b'\r');
        let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        Line { text, truncated: self.scanner.take().is_some() }
    }
}

#[derive(Debug, Default)]
struct Scanner {
    /// Inside a string: its length so far.
    string: Option<usize>,
    escape: Escape,
    /// The last character was the first half of a surrogate pair.
    mid_pair: bool,
    /// How much of a long string has come since it was due to be cut.
    overdue: usize,
    dropping: bool,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
enum Escape {
    #[default]
    None,
    Backslash,
    Unicode {
        digits: u8,
        value: u32,
    },
}

impl Scanner {
    fn after(bytes: &[u8]) -> Self {
        let mut scanner = Self::default();
        bytes.iter().for_each(|&byte| scanner.advance(byte));
        scanner
    }

    fn keeps(&mut self, byte: u8) -> bool {
        let is_long = self.string.is_some_and(|length| length >= SHORT_STRING);
        self.overdue = if is_long { self.overdue.saturating_add(1) } else { 0 };
        let starts_character = !self.mid_pair && !matches!(byte, 0x80..0xC0);
        self.dropping |=
            is_long && self.escape == Escape::None && (starts_character || self.overdue > LONGEST_CHARACTER);
        self.advance(byte);
        self.dropping &= self.string.is_some();
        !self.dropping
    }

    fn advance(&mut self, byte: u8) {
        let Some(length) = &mut self.string else {
            self.string = (byte == b'"').then_some(0);
            return;
        };
        *length += 1;
        self.mid_pair = false;
        match (self.escape, byte) {
            (Escape::None, b'"') => self.string = None,
            (Escape::None, b'\\') => self.escape = Escape::Backslash,
            (Escape::Backslash, b'u') => self.escape = Escape::Unicode { digits: 0, value: 0 },
            (Escape::None | Escape::Backslash, _) => self.escape = Escape::None,
            (Escape::Unicode { digits, value }, _) => {
                let value = value * 16 + char::from(byte).to_digit(16).unwrap_or(0);
                self.mid_pair = digits == 3 && matches!(value, 0xD800..0xDC00);
                self.escape = if digits == 3 { Escape::None } else { Escape::Unicode { digits: digits + 1, value } };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hostler_provider_api::mend_json;
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_line_is_the_same_json_with_shorter_strings_wherever_the_limit_falls() {
        let long = r#"aé😀\"\\\n\u00e9\ud83d\ude00"#.repeat(30);
        let line = format!(r#"{{"first":"{long}","more":["{long}",1],"type":"approval_required"}}"#);
        let whole: Value = serde_json::from_str(&line).unwrap();
        for limit in 0..=line.len() {
            let mut shortener = Shortener::new(limit);
            line.as_bytes().chunks(7).for_each(|chunk| shortener.push(chunk));
            let Line { text, truncated } = shortener.take();
            let short: Value = serde_json::from_str(&text).unwrap();
            assert_eq!(short["type"], "approval_required");
            assert!(whole["first"].as_str().unwrap().starts_with(short["first"].as_str().unwrap()));
            assert!(text.len() <= limit + 2 * SHORT_STRING + 80, "{limit}");
            assert_eq!(truncated, limit < line.len());
        }
    }

    #[test]
    fn a_string_of_broken_characters_is_shortened_too() {
        for broken in [&b"\xBC"[..], br"\ud83d"] {
            let mut shortener = Shortener::new(32);
            shortener.push(&[br#"{"content":""#, &broken.repeat(2 * SLACK)[..], br#"","type":"last"}"#].concat());
            let short: Value = serde_json::from_str(&mend_json(&shortener.take().text)).unwrap();
            assert_eq!(short["type"], "last");
        }
    }

    #[test]
    fn a_line_that_cannot_be_shortened_is_cut() {
        let mut shortener = Shortener::new(10);
        shortener.push(&vec![b'1'; 3 * SLACK]);
        assert_eq!(shortener.take(), Line { text: "1".repeat(10 + SLACK), truncated: true });
        shortener.push(b"next\r");
        assert_eq!(shortener.take(), Line { text: "next".to_owned(), truncated: false });
    }
}
