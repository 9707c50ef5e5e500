//! `kubefn serve`: the module's functions in one process that stays up.

mod ticks;

use clap::Args;
use kubefn_core::Failure;
use kubefn_executor::Settings;
use kubefn_functions::{Function, Level};
use tokio::signal::unix::{SignalKind, signal};

#[derive(Args)]
pub struct Options {}

pub async fn serve(_: Options, settings: Settings) -> Result<i32, Failure> {
    let scheduler = Function::new("schedule", settings, Level::Off)?;
    ticks::tick_until(&scheduler, interruption).await;
    Ok(0)
}

async fn interruption() {
    let (Ok(mut interrupt), Ok(mut terminate)) = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
    else {
        return std::future::pending().await;
    };
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
}
