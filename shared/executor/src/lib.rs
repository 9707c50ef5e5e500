//! The one executor: loads the module, resolves clusters, and runs a Command.

mod clusters;
mod files;
mod module;
mod run;
mod streams;
mod timing;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use futures::{StreamExt, stream};
use kubefn_core::command::{ClusterRef, Command, Program};
use kubefn_core::event::Bootstrap;
use kubefn_core::outcome::{MAX_ANSWER_BYTES, Outcome, RunResult};
use kubefn_core::{ErrorType, Failure, MIB};
use kubefn_script::Sandbox;

use clusters::Clusters;
pub use clusters::portable_kubeconfig;
use module::Module;
use run::Run;

const CLUSTERS_AT_ONCE: usize = 16;
/// Scripts that run side by side share the memory that one would have.
const SCRIPTS_AT_ONCE: usize = 4;
const LOCAL_MEMORY_MIB: usize = 2048;

/// Call this first in `main`: started under a tool's name, either binary is that tool.
pub fn act_as_tool() -> Option<ExitCode> {
    let started_as = PathBuf::from(std::env::args_os().next()?);
    match started_as.file_name()?.to_str()? {
        kubefn_script::WORKER_NAME => Some(kubefn_script::serve()),
        name => kubefn_shell::tool(name),
    }
}

/// Who sent a command, which decides what it may touch on this machine.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    /// A Lambda event: no local file, and no program from a kubeconfig.
    Event,
    /// An event given to the CLI, which may name a kubeconfig file.
    Operator,
    /// `kubefn run`: the caller's own files and stdin too, and with `live` its stdout and stderr.
    Terminal { live: bool },
}

pub struct Invocation {
    pub origin: Origin,
    /// When Lambda will end the function.
    pub deadline: Option<SystemTime>,
    pub bootstrap: Option<Bootstrap>,
}

/// What stays warm between commands.
pub struct Executor {
    program: PathBuf,
    shell_is_off: bool,
    memory_bytes: usize,
    module: Module,
    clusters: Clusters,
    sandbox: Sandbox,
}

impl Executor {
    pub fn from_environment() -> Result<Self, Failure> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let shell_is_off = match variable("KUBEFN_SHELL").as_deref() {
            None | Some("on") => false,
            Some("off") => true,
            Some(other) => {
                return Err(ErrorType::Refused.because(format!("KUBEFN_SHELL must be `on` or `off`, not {other:?}")));
            }
        };
        let memory_mib =
            variable("AWS_LAMBDA_FUNCTION_MEMORY_SIZE").and_then(|size| size.parse().ok()).unwrap_or(LOCAL_MEMORY_MIB);
        let program = std::env::current_exe()
            .map_err(|error| ErrorType::CommandFailed.because(format!("kubefn cannot find its own binary: {error}")))?;
        let module = variable("KUBEFN_MODULE")
            .map_or(Ok(Module::default()), |directory| Module::load(directory.as_ref()))
            .map_err(Failure::invalid)?;
        Ok(Self {
            sandbox: Sandbox::new(program.clone()),
            program,
            shell_is_off,
            memory_bytes: memory_mib * MIB,
            module,
            clusters: Clusters::default(),
        })
    }

    /// An `Err` means that nothing was run.
    pub async fn run(&self, command: &Command, invocation: &Invocation) -> Result<Outcome, Failure> {
        let program = command.program().map_err(Failure::invalid)?;
        if self.shell_is_off && matches!(program, Program::Shell(_)) {
            return Err(ErrorType::Refused.because("shell commands are switched off (KUBEFN_SHELL=off)"));
        }
        let at_once = if matches!(program, Program::Rhai(_)) { SCRIPTS_AT_ONCE } else { CLUSTERS_AT_ONCE };
        let at_once = command.clusters.as_ref().map_or(1, |clusters| clusters.len().clamp(1, at_once));
        let run = Run::prepare(self, command, invocation, self.memory_bytes / 2 / at_once)?;
        let resolve = |reference: &ClusterRef| self.clusters.resolve(reference, &self.module, invocation.origin);
        let mut outcome = match &command.clusters {
            None => {
                let only = self.module.only_cluster();
                Outcome::One(run.on(command.cluster.as_ref().or(only.as_ref()).map(resolve).transpose()?).await?.into())
            }
            Some(references) => {
                let runs = references.iter().enumerate().map(async |(index, reference)| {
                    let cluster = resolve(reference);
                    let name = clusters::label(reference, cluster.as_ref().ok(), index);
                    let result = async { run.on(Some(cluster?)).await }.await.unwrap_or_else(RunResult::failed);
                    (index, RunResult { cluster: Some(name), ..result })
                });
                // Unordered, so that a slow cluster holds up one place and not all that come after it.
                let mut results: Vec<_> = stream::iter(runs).buffer_unordered(at_once).collect().await;
                results.sort_by_key(|(index, _)| *index);
                Outcome::many(results.into_iter().map(|(_, result)| result).collect())
            }
        };
        outcome.fit(MAX_ANSWER_BYTES);
        Ok(outcome)
    }
}
