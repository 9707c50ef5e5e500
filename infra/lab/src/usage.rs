//! What a process and its descendants use, by `/proc`.
//!
//! A process may end while it is looked at, and then counts as using nothing.

use std::fs;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::Result;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(5);

/// The resources of a process and its descendants, taken together.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Usage {
    pub processes: usize,
    pub threads: usize,
    /// Open files and sockets.
    pub descriptors: usize,
    /// Resident memory, in which a page counts for each process that shares it.
    pub resident_kib: u64,
    /// Resident memory, in which a page that several processes share counts once.
    pub proportional_kib: u64,
}

/// The id of the process, and then those of its descendants.
pub fn family(pid: u32) -> Vec<u32> {
    let mut members = vec![pid];
    for other in numbered_entries("/proc") {
        if proc_number(other, "status", "PPid:") == Some(pid.into()) {
            members.extend(family(other));
        }
    }
    members
}

/// The time on a CPU of all the living threads of the process and its descendants.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    let mut total = Duration::ZERO;
    for member in family(pid) {
        for thread in numbered_entries(&format!("/proc/{member}/task")) {
            let statistics = fs::read_to_string(format!("/proc/{member}/task/{thread}/schedstat"))?;
            let (nanoseconds, _) = statistics.split_once(' ').ok_or("schedstat is empty")?;
            total += Duration::from_nanos(nanoseconds.parse()?);
        }
    }
    Ok(total)
}

/// What the process and its descendants use at present.
pub fn usage(pid: u32) -> Usage {
    let mut usage = Usage::default();
    for member in family(pid) {
        usage.processes += 1;
        usage.threads += numbered_entries(&format!("/proc/{member}/task")).len();
        usage.descriptors += numbered_entries(&format!("/proc/{member}/fd")).len();
        usage.resident_kib += proc_number(member, "status", "VmRSS:").unwrap_or(0);
        usage.proportional_kib += proc_number(member, "smaps_rollup", "Pss:").unwrap_or(0);
    }
    usage
}

/// The number after a label in one of a process's files, as in the line `VmRSS:  1234 kB`.
pub fn proc_number(pid: u32, file: &str, label: &str) -> Option<u64> {
    let content = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    let rest_of_line = content.lines().find_map(|line| line.strip_prefix(label))?;
    rest_of_line.split_whitespace().next()?.parse().ok()
}

/// The names in a directory that are numbers: those of processes, threads or descriptors.
fn numbered_entries(directory: &str) -> Vec<u32> {
    let Ok(entries) = fs::read_dir(directory) else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// Does some work, and gives its result with the most memory that a process and its descendants
/// had meanwhile. The pages of files are not counted, since the kernel can drop them.
pub fn peak_mib_during<T>(pid: u32, work: impl FnOnce() -> T) -> (T, u64) {
    peak_during(pid, "RssAnon:", work)
}

/// The same with the pages of files, and so of the programs, counted for each process that has them.
pub fn peak_resident_mib_during<T>(pid: u32, work: impl FnOnce() -> T) -> (T, u64) {
    peak_during(pid, "VmRSS:", work)
}

fn peak_during<T>(pid: u32, label: &'static str, work: impl FnOnce() -> T) -> (T, u64) {
    let (stop, stopped) = mpsc::channel::<()>();
    let sampler = thread::spawn(move || {
        let mut peak_kib = 0;
        let mut previous_kib = 0;
        while stopped.recv_timeout(SAMPLE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let sizes = family(pid)
                .into_iter()
                .filter_map(|pid| proc_number(pid, "status", label));
            let kib: u64 = sizes.sum();
            // A child that is starting shows its parent's memory, so a size must be seen twice.
            peak_kib = peak_kib.max(kib.min(previous_kib));
            previous_kib = kib;
        }
        peak_kib
    });
    let result = work();
    drop(stop);
    let peak_kib = sampler.join().unwrap_or(u64::MAX);
    (result, peak_kib / 1024)
}
