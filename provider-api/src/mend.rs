//! Other programs' JSON that `serde_json` would refuse. The bundled providers share it.
//!
//! JavaScript that shortens a string can split a surrogate pair, and Python stands a lone surrogate in
//! for each stray byte of a file name. Both write an escape that `serde_json` refuses.

use std::borrow::Cow;

const ESCAPE_BYTES: usize = r"\u0000".len();

/// `json` with no byte order mark, and the replacement character's escape in place of each lone surrogate's.
pub fn mend_json(json: &str) -> Cow<'_, str> {
    let json = json.trim_start_matches('\u{feff}');
    let unit_at = |at: usize| u16::from_str_radix(json.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?, 16).ok();
    let mut mended = Cow::Borrowed(json);
    let mut read = 0;
    for (at, _) in json.match_indices('\\') {
        if at < read {
            continue;
        }
        read = at + 2;
        match unit_at(at) {
            Some(0xD800..0xDC00) if matches!(unit_at(at + ESCAPE_BYTES), Some(0xDC00..0xE000)) => read += ESCAPE_BYTES,
            Some(0xD800..0xE000) => mended.to_mut().replace_range(at..at + ESCAPE_BYTES, r"\ufffd"),
            _ => {}
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::mend_json;

    #[test]
    fn only_a_lone_surrogate_is_replaced() {
        for (json, mended) in [
            ("\u{feff}a\\ud83d", r"a\ufffd"),
            (r"\udc80\ud83d\uD83D\uDE00\ude00", r"\ufffd\ufffd\uD83D\uDE00\ufffd"),
            (r"\\ud83d \\\ud83dé", r"\\ud83d \\\ufffdé"),
            (r"\é\u00éé\ud8\", r"\é\u00éé\ud8\"),
        ] {
            assert_eq!(mend_json(json), mended);
        }
    }
}
