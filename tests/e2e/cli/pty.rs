//! A real pseudo-terminal, with a command in its foreground.
#![expect(unsafe_code, reason = "a child gets its controlling terminal between fork and exec")]

use std::{
    ffi::CStr,
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::AsRawFd,
        unix::{fs::OpenOptionsExt, process::CommandExt},
    },
    process::Child,
};

use hostler_tests::{Command, eventually};
use rustix::process::{ioctl_tiocsctty, setsid};

pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";

pub struct Terminal {
    master: File,
    child: Child,
    screen: Vec<u8>,
    /// How much of the screen earlier waits have used up.
    seen: usize,
}

impl Terminal {
    pub fn start(command: &Command) -> Self {
        Self::start_after_typing(command, "")
    }

    pub fn start_after_typing(command: &Command, typed_ahead: &str) -> Self {
        let open = |path: &str, flags| File::options().read(true).write(true).custom_flags(flags).open(path).unwrap();
        let mut master = open("/dev/ptmx", libc::O_NOCTTY | libc::O_NONBLOCK);
        let mut name = [0_u8; 64];
        // SAFETY: the descriptor is an open master, and the length is the buffer's.
        let statuses = unsafe {
            [
                libc::unlockpt(master.as_raw_fd()),
                libc::ptsname_r(master.as_raw_fd(), name.as_mut_ptr().cast(), name.len()),
            ]
        };
        assert_eq!(statuses, [0, 0], "{}", io::Error::last_os_error());
        let slave = open(CStr::from_bytes_until_nul(&name).unwrap().to_str().unwrap(), libc::O_NOCTTY);
        master.write_all(typed_ahead.as_bytes()).unwrap();

        let mut command = command.to_std();
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: these are two plain system calls, which neither allocate nor lock.
        unsafe { command.pre_exec(|| Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?)) };
        Self { master, child: command.spawn().unwrap(), screen: Vec::new(), seen: 0 }
    }

    pub fn types(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text` to appear after whatever was last waited for.
    pub async fn shows(&mut self, text: &str) {
        let find = async || {
            let screen = self.screen();
            let found = screen[self.seen..].find(text).map(|at| self.seen + at + text.len());
            found.ok_or(screen)
        };
        self.seen = eventually(&format!("the terminal to show {text:?}"), find).await;
    }

    /// Waits for the command's end, asserts its exit code, and gives all that it showed.
    pub async fn exits(&mut self, code: i32) -> String {
        let status = eventually("the command to end", async || {
            let screen = self.screen();
            self.child.try_wait().unwrap().ok_or(screen)
        });
        let (status, screen) = (status.await, self.screen());
        assert_eq!(status.code(), Some(code), "{status}\n{screen}");
        screen
    }

    pub fn screen(&mut self) -> String {
        // It ends in `WouldBlock`, or in `EIO` once the command has gone. What came before is kept.
        self.master.read_to_end(&mut self.screen).ok();
        String::from_utf8_lossy(&self.screen).into_owned()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
