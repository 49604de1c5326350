//! Servers as processes, and what `/proc` says of them.

use std::{
    fs,
    net::TcpListener,
    process::{Child, Command, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

use crate::Result;

/// Killed when dropped.
pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        Ok(Self(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?))
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn stop(&mut self) -> Result {
        signal(self.pid(), Signal::TERM)?;
        self.0.wait().map(drop).map_err(Into::into)
    }

    /// The proportional set size of it and its descendants, in MB: shared pages count once.
    pub fn megabytes(&self) -> f64 {
        let kilobytes = |pid: u32| {
            let summary = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
            summary.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next()?.parse::<f64>().ok())
        };
        family(self.pid()).into_iter().filter_map(kilobytes).sum::<f64>() * 1024.0 / 1e6
    }

    pub fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.pid())).map_or(0, Iterator::count)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub fn signal(pid: u32, signal: Signal) -> Result {
    Ok(kill_process(Pid::from_raw(pid.try_into()?).ok_or("no process")?, signal)?)
}

/// What this process has used so far.
pub fn own_cpu_time() -> Result<Duration> {
    let nanoseconds = fs::read_to_string("/proc/self/schedstat")?.split(' ').next().unwrap_or_default().parse()?;
    Ok(Duration::from_nanos(nanoseconds))
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

fn family(root: u32) -> Vec<u32> {
    let parent_of = |pid: u32| -> Option<u32> {
        fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    };
    let pids =
        fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let descends =
        |pid: &u32| std::iter::successors(Some(*pid), |pid| parent_of(*pid)).any(|ancestor| ancestor == root);
    pids.filter(descends).collect()
}
