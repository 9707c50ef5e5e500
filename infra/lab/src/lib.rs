//! A real Kubernetes control plane on loopback, and the stand-ins around it: MinIO, moto, MiniStack, Lambda's
//! Runtime API, a kubelet's streams, and a network that fails on request.
//!
//! The demo, the tests and the benchmarks run on it. `kubefn-lab` calls [`start`] and [`start_aws`]
//! once, and each test then finds that lab with [`Lab::from_environment`].

mod api;
mod authenticator;
mod aws;
mod certificates;
mod control_plane;
mod crowd;
mod front;
mod http;
mod kubelet;
mod lab;
mod processes;
mod programs;
mod relay;
mod runtime_api;
mod server;
mod usage;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use api::Api;
pub use aws::{AWS_KEY, AWS_VARIABLES, BUCKET, start_aws};
pub use control_plane::start;
pub use crowd::{crowd, crowd_pod};
pub use front::{Front, Reaction};
pub use http::Message;
pub use kubelet::EXEC_IDLE_TIMEOUT;
pub use lab::{ADMIN_TOKEN, LAB_VARIABLE, Lab};
pub use processes::stop;
pub use programs::{
    directory_of_terraform as terraform_programs, directory_with_aws as pinned_programs,
};
pub use relay::{Failure, Relay};
pub use runtime_api::{Answer, Function};
pub use server::{free_ports, serve};
pub use usage::{Usage, cpu_time, family, peak_mib_during, peak_resident_mib_during, usage};

const WAIT_LIMIT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How much is read at a time where a stream is passed on.
const CHUNK_BYTES: usize = 16 * 1024;

/// Only a person reads the lab's errors, so they share one boxed type.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Waits for a condition, for a minute at most. `what` names it in the error.
pub fn until(what: &str, mut is_ready: impl FnMut() -> bool) -> Result<()> {
    let started = Instant::now();
    while !is_ready() {
        if started.elapsed() >= WAIT_LIMIT {
            return Err(format!("timed out waiting for {what}").into());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

/// Locks even after a panic, so that one failed test does not keep the lab from cleaning up.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
