//! Writing lines to a reader that may have stopped, without stopping with it.

use std::{
    io::{self, Write},
    os::fd::AsFd,
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// How long a reader that was keeping up gets to make room.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };

pub(super) struct Outlet {
    dropped: u64,
    is_mid_line: bool,
}

impl Outlet {
    pub(super) const fn new() -> Self {
        Self { dropped: 0, is_mid_line: false }
    }

    /// Drops the line if there is no room for it. `gap` words the line that stands for those dropped.
    pub(super) fn write(
        &mut self,
        to: &mut (impl Write + AsFd),
        line: &str,
        gap: impl FnOnce(u64) -> String,
    ) -> io::Result<()> {
        let (text, patience) = match self.dropped {
            0 => (format!("{line}\n"), PATIENCE),
            count => {
                (format!("{}{}\n{line}\n", if self.is_mid_line { "\n" } else { "" }, gap(count)), Timespec::default())
            }
        };
        // A pipe that is writable has room for this much.
        for piece in text.as_bytes().chunks(libc::PIPE_BUF) {
            if poll(&mut [PollFd::new(to, PollFlags::OUT)], Some(&patience)) == Ok(0) {
                self.dropped += 1;
                return Ok(());
            }
            to.write_all(piece)?;
            (self.dropped, self.is_mid_line) = (0, !piece.ends_with(b"\n"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    fn lines_that_nobody_reads_are_dropped_and_counted() {
        let ((reader, mut writer), mut outlet) = (io::pipe().unwrap(), Outlet::new());
        let gap = |count| format!("{count} dropped");
        let mut sent = 0;
        while outlet.dropped < 3 {
            outlet.write(&mut writer, "early", gap).unwrap();
            sent += 1;
        }
        let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
        assert!(lines.by_ref().take(sent - 3).all(|line| line == "early"));
        outlet.write(&mut writer, "late", gap).unwrap();
        drop(writer);
        assert_eq!(lines.collect::<Vec<_>>(), ["3 dropped", "late"]);
    }
}
