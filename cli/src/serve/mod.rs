//! `kubefn serve`: the module's functions in one process that stays up.

mod https;
mod identity;
mod ticks;
mod watches;

use std::net::SocketAddr;

use clap::Args;
use https::Server;
pub use identity::Identity;
use kubefn_api::Failure;
use kubefn_dispatch::log::{self, LevelFilter};
use kubefn_dispatch::{Function, FunctionName};
use kubefn_module::{Module, Settings};
use kubefn_run::LOCAL_STORE;
use tokio::signal::unix::{SignalKind, signal};

use crate::input;

/// Where the webhooks are offered unless `--listen` says otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8443";

#[derive(Args)]
pub struct Options {
    /// Where to offer the webhooks [default: 127.0.0.1:8443, if the module has any]
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// A certificate chain in PEM [default: one for loopback, kept in .kubefn]
    #[arg(long, value_name = "FILE", requires_all = ["tls_key", "listen"])]
    tls_cert: Option<String>,
    /// Its key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<String>,
}

/// Runs the module's schedules, watches and webhooks until it is interrupted.
pub async fn serve(options: Options, mut settings: Settings) -> Result<(), Failure> {
    log::start(LevelFilter::OFF, &settings.clock)?;
    settings.is_serving = true;
    let mut function = Function::new(FunctionName::Schedule, settings)?;
    let server = if options.listen.is_some() || function.module.spec.has_webhooks() {
        Some(listen(options, &mut function.module.settings).await?)
    } else {
        None
    };
    let Module { spec, settings, .. } = &function.module;
    eprintln!(
        "Serving {}. `kubefn runs --store {}` lists its runs, with their output and errors.",
        spec.name,
        settings.store.as_deref().unwrap_or(LOCAL_STORE)
    );

    let webhooks = async {
        if let Some(server) = &server {
            server.serve(&function.module).await;
        }
        std::future::pending::<()>().await;
    };
    // After one interruption these start nothing more, and end when their commands have.
    let schedules_and_watches = async {
        tokio::join!(
            ticks::tick_until(&function, interruption()),
            watches::watch_until(&function.module, interruption())
        )
    };
    tokio::select! {
        _ = schedules_and_watches => {}
        () = webhooks => {}
        () = second_interruption() => {}
    }
    Ok(())
}

/// Binds the webhooks' server. Where no token or certificate is given, our own is used.
async fn listen(options: Options, settings: &mut Settings) -> Result<Server, Failure> {
    if settings.webhook_tokens.is_empty() {
        settings.webhook_tokens.push(Identity::of(settings)?.token);
    }
    let address = match options.listen {
        Some(address) => address,
        None => DEFAULT_ADDRESS.parse().map_err(Failure::invalid)?,
    };
    let bound = if let Some(certificates) = &options.tls_cert
        && let Some(key) = &options.tls_key
    {
        Server::bind(address, &input::read(certificates)?, &input::read(key)?).await
    } else {
        let own = Identity::of(settings)?;
        Server::bind(address, own.certificate.as_bytes(), own.key.as_bytes()).await
    };
    let server = bound.map_err(Failure::invalid)?;
    let url = format!(
        "https://{}",
        server.listener.local_addr().map_err(Failure::invalid)?
    );
    eprintln!("The webhooks are on {url}. For their configurations: kubefn manifests --url {url}");
    Ok(server)
}

async fn second_interruption() {
    interruption().await;
    eprintln!("Stopping once the running commands have ended. Interrupt again to cut them off.");
    interruption().await;
}

/// Waits for SIGINT or SIGTERM. If they cannot be caught, they end the process as they would any.
async fn interruption() {
    let Ok(mut interrupt) = signal(SignalKind::interrupt()) else {
        return std::future::pending().await;
    };
    let Ok(mut terminate) = signal(SignalKind::terminate()) else {
        return std::future::pending().await;
    };
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
}
