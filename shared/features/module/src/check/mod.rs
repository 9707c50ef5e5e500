//! `kubefn check`: whatever can be found wrong with a module without a cluster.
//!
//! Loading a module finds the faults in `kubefn.yaml` itself. This goes further, and so takes
//! longer: it reads kubeconfigs and manifests, parses kubectl commands, and compiles scripts.

mod commands;
mod scripts;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use kubefn_api::cluster::ClusterFields;
use kubefn_api::faults::{Fault, Faults};
use kubefn_run::Tool;
use scripts::Reach;

use crate::spec::ModuleSpec;
use crate::{LoadError, Module, Settings, read_text};

/// Goes through a module, and collects its faults.
struct Checker<'a> {
    module: &'a Module,
    faults: Faults,
    tools: BTreeSet<Tool>,
    /// By the script's text, since many commands may share one and each check starts bash.
    bash_findings: HashMap<String, kubefn_shell::Findings>,
}

/// What a check has found.
pub struct Checked {
    /// In the order of their lines.
    pub faults: Vec<Fault>,
    /// The real programs that the module's commands are seen to need.
    pub tools: BTreeSet<Tool>,
}

/// Checks the module in this directory.
pub async fn check(directory: &Path, mut settings: Settings) -> Result<Checked, LoadError> {
    let text = read_text(directory)?;
    let mut faults = Faults::default();
    let spec = ModuleSpec::read(&text, &mut faults);
    settings.module = Some(directory.into());
    let module = Module::assemble(settings, spec, None)?;

    let mut checker = Checker {
        module: &module,
        faults,
        tools: BTreeSet::new(),
        bash_findings: HashMap::new(),
    };
    for (name, fields) in &module.spec.clusters.0 {
        checker.cluster(&["clusters", name], fields);
    }
    checker.eks_access();
    for (path, command) in module.spec.commands() {
        checker.command(&path, command).await;
    }
    for interpreter in &module.spec.interpreters {
        checker.interpreter(interpreter).await;
    }
    for (path, script) in module.spec.admission.scripts() {
        checker.rhai(&path, script, Reach::ComputesOnly).await;
    }
    module.admission().check(&mut checker.faults);
    Ok(Checked {
        faults: checker.faults.located(&text),
        tools: checker.tools,
    })
}

impl Checker<'_> {
    /// Notes that a command needs this program. Gives a warning if the deployment would lack it.
    fn need(&mut self, tool: Tool) -> Option<String> {
        self.tools.insert(tool);
        let settings = &self.module.settings;
        let is_in_folder = settings.tools.folder.is_some() && settings.tools.find(tool).is_ok();
        let is_had = is_in_folder || settings.has_tools_layer;
        let advice = "Put kubefn-tools.zip beside kubefn, or give the stack a ToolsLayer";
        (!is_had).then(|| format!("Lambda has no `{tool}`, unless a layer brings it. {advice}"))
    }

    fn eks_access(&mut self) {
        let names = Vec::from_iter(self.module.spec.eks_clusters_without_role());
        if names.len() > 1 {
            let message = format!(
                "a stack gets access entries on its --eks cluster only, and not on all of {}. Give \
                 the others a `roleArn`, or make entries there for the stack's roles",
                names.join(", ")
            );
            self.faults.add(&["clusters"], message).is_warning = true;
        }
    }

    fn cluster(&mut self, path: &[&str], fields: &ClusterFields) {
        // Fields that do not go together were noted when the module was read.
        if fields.validate().is_ok() {
            self.faults
                .note(path, self.module.executor.check_cluster(fields));
        }
    }
}
