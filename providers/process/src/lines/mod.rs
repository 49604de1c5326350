//! A child's output as lines of bounded size, most of them JSON.

#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod shorten;

use self::shorten::Shortener;
use crate::{Output, text::RESULT_TEXT_BYTES};

/// One line, without its ending.
#[derive(Debug, PartialEq, Eq)]
pub struct Line {
    /// Invalid UTF-8 is replaced.
    pub text: String,
    /// It was longer than a result may be. If long strings made it so, it is still the JSON that it was,
    /// with those strings shorter.
    pub truncated: bool,
}

/// Reads lines from an [`Output`].
#[derive(Debug)]
pub struct Lines {
    output: Output,
    read: Vec<u8>,
    /// How much of `read` has gone into lines.
    used: usize,
    line: Shortener,
}

impl Lines {
    /// Starts at the output's next byte.
    pub fn new(output: Output) -> Self {
        Self { output, read: Vec::new(), used: 0, line: Shortener::new(RESULT_TEXT_BYTES) }
    }

    /// The next line, also an unfinished last one. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            let unused = &self.read[self.used..];
            if let Some(end) = unused.iter().position(|&byte| byte == b'\n') {
                self.line.push(&unused[..end]);
                self.used += end + 1;
                return Some(self.line.take());
            }
            self.line.push(unused);
            self.read.clear();
            self.used = 0;
            if !self.output.read(&mut self.read).await {
                return Some(self.line.take()).filter(|line| !line.text.is_empty());
            }
        }
    }

    /// See [`Output::discard`].
    pub async fn discard(&mut self) {
        self.output.discard().await;
    }
}
