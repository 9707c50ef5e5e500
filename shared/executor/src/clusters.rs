//! From a command's `cluster` to a warm connection.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use kubefn_cluster::{Connection, Connections};
use kubefn_core::command::{ClusterRef, ClusterSpec};
use kubefn_core::guard::Guard;
use kubefn_core::kubeconfig::{Choice, Endpoint, FILE_FIELDS, Kubeconfig, Section};
use kubefn_core::object::Fields;
use kubefn_core::recent::Recent;
use kubefn_core::{Failure, json, text};
use serde_json::{Value, json};

use crate::Origin;
use crate::module::Module;

const MAX_KUBECONFIGS: usize = 32;

/// A kubeconfig, and what its chosen context leads to.
#[derive(Clone)]
pub struct Chosen {
    pub kubeconfig: Arc<Kubeconfig>,
    pub context: String,
    pub endpoint: Arc<Endpoint>,
    pub namespace: Option<String>,
}

pub struct Resolved {
    pub chosen: Chosen,
    pub connection: Arc<Connection>,
    pub guard: Option<Guard>,
    /// The operator wrote this kubeconfig, so it may name files and programs.
    pub trusted: bool,
}

pub struct Clusters {
    pub connections: Arc<Connections>,
    /// Inline kubeconfigs, so that a warm event parses no YAML.
    parsed: RefCell<Recent<(ClusterSpec, Chosen)>>,
}

impl Default for Clusters {
    fn default() -> Self {
        Self { connections: Arc::default(), parsed: RefCell::new(Recent::new(MAX_KUBECONFIGS)) }
    }
}

impl Clusters {
    pub fn resolve(&self, reference: &ClusterRef, module: &Module, origin: Origin) -> Result<Resolved, Failure> {
        let invalid = |why: String| Failure::invalid(format!("`cluster`: {why}"));
        let spec = module.spec.cluster(reference).map_err(invalid)?;
        let in_module = matches!(reference, ClusterRef::Name(_)) || origin == Origin::Module;
        let trusted = in_module || (spec.file.is_some() && origin.is_local());
        let chosen = match (&spec.kubeconfig, &spec.file) {
            (Some(inline), None) => self.inline(spec, inline),
            (None, Some(path)) if in_module => {
                from_files(&module.resolve(path).to_string_lossy(), spec.context.as_deref())
            }
            (None, Some(paths)) if trusted => from_files(paths, spec.context.as_deref()),
            (None, Some(_)) => Err("`file` is for the module and the CLI: an event reads no local file".into()),
            _ => Err("give exactly one of `kubeconfig` and `file`".into()),
        };
        let chosen = chosen.map_err(invalid)?;
        if let Some(field) = chosen.endpoint.local_field().filter(|_| !trusted) {
            return Err(invalid(format!(
                "the kubeconfig has `{field}`, but one from an event starts no program and reads no file: put the credential inline"
            )));
        }
        let connection = self
            .connections
            .get(&chosen.endpoint)
            .map_err(|why| invalid(format!("the kubeconfig cannot be used: {why}")))?;
        Ok(Resolved { chosen, connection, guard: spec.guard.clone(), trusted })
    }

    /// Reads the kubeconfig of a cluster of the module.
    pub fn check(&self, spec: &ClusterSpec, module: &Module) -> Result<(), String> {
        match (&spec.kubeconfig, &spec.file) {
            (Some(inline), _) => self.inline(spec, inline).map(drop),
            (_, Some(path)) => from_files(&module.resolve(path).to_string_lossy(), spec.context.as_deref()).map(drop),
            _ => Ok(()),
        }
    }

    /// Which cluster is meant, whatever the credential.
    pub fn identity(&self, reference: &ClusterRef) -> Value {
        let ClusterRef::Inline(spec) = reference else { return json!(reference) };
        match spec.kubeconfig.as_ref().and_then(|inline| self.inline(spec, inline).ok()) {
            Some(chosen) => json!([chosen.endpoint.server(), chosen.namespace]),
            None => json::without_nulls(json!(spec)),
        }
    }

    fn inline(&self, spec: &ClusterSpec, inline: &str) -> Result<Chosen, String> {
        let mut parsed = self.parsed.borrow_mut();
        if let Some((_, chosen)) = parsed.find(|(known, _)| known == spec) {
            return Ok(chosen.clone());
        }
        let chosen = choose(
            Kubeconfig::parse_inline(inline).map_err(|why| format!("the kubeconfig cannot be read: {why}"))?,
            spec.context.as_deref(),
        )?;
        parsed.insert((spec.clone(), chosen.clone()));
        Ok(chosen)
    }
}

/// A cluster's name in a result: its name in the module, else its context's.
pub fn label(reference: &ClusterRef, resolved: Option<&Resolved>, index: usize) -> String {
    match (reference, resolved) {
        (ClusterRef::Name(name), _) if name.len() <= 100 => name.clone(),
        (_, Some(resolved)) => resolved.chosen.context.clone(),
        _ => format!("clusters[{index}]"),
    }
}

fn choose(kubeconfig: Kubeconfig, context: Option<&str>) -> Result<Chosen, String> {
    let contexts = kubeconfig.section(Section::Context);
    let only = contexts.keys().next().filter(|_| contexts.len() == 1 && kubeconfig.current_context.is_empty());
    let choice = Choice { context: context.or(only.map(String::as_str)), ..Choice::default() };
    if context == Some("") || kubeconfig.context_name(choice).is_empty() {
        return Err("no context is chosen: set the kubeconfig's current-context, or give `context`".into());
    }
    let (endpoint, namespace) = kubeconfig.resolve(choice)?;
    if endpoint.server().is_empty() {
        let cluster = contexts.get(kubeconfig.context_name(choice)).map_or("", |context| context["cluster"].text());
        return Err(format!("the context's cluster {cluster:?} is missing from the kubeconfig, or has no server"));
    }
    Ok(Chosen {
        context: kubeconfig.context_name(choice).into(),
        endpoint: endpoint.into(),
        namespace,
        kubeconfig: kubeconfig.into(),
    })
}

/// `paths` is a list like `KUBECONFIG`.
fn from_files(paths: &str, context: Option<&str>) -> Result<Chosen, String> {
    let mut merged = Kubeconfig::default();
    for path in paths.split(':').filter(|path| !path.is_empty() && (!paths.contains(':') || Path::new(path).exists())) {
        let mut file = Kubeconfig::parse(&read(path)?).map_err(|why| format!("{path}: {why}"))?;
        file.anchor_paths(&std::path::absolute(path).unwrap_or_default().to_string_lossy());
        merged.merge(&file);
    }
    let chosen = choose(merged, context)?;
    // With the certificates inline, a rotated one makes a new connection. A token file is read again on a 401.
    Ok(Chosen { endpoint: inlined((*chosen.endpoint).clone(), false)?.into(), ..chosen })
}

fn read(path: &str) -> Result<Vec<u8>, String> {
    std::fs::File::open(path).and_then(kubefn_kubectl::read_limited).map_err(|error| format!("{path}: {error}"))
}

fn inlined(mut endpoint: Endpoint, token_too: bool) -> Result<Endpoint, String> {
    for (section, field, inline) in FILE_FIELDS.into_iter().filter(|(.., inline)| token_too || *inline != "token") {
        if let Some(path) = endpoint.part(section).remove(&[field]) {
            endpoint.part(section).set(&[inline], kubefn_core::kubeconfig::inline_form(inline, &read(path.text())?));
        }
    }
    Ok(endpoint)
}

/// One context of these files as a kubeconfig that an event can carry.
pub fn portable_kubeconfig(paths: &str, context: Option<&str>) -> Result<String, String> {
    let chosen = from_files(paths, context)?;
    if let Some(field) = chosen.endpoint.plugin_field() {
        return Err(format!(
            "the context {:?} uses `{field}`, but a kubeconfig in an event starts no program: use a token or a client certificate",
            chosen.context
        ));
    }
    let mut kubeconfig = Kubeconfig::single(&chosen.context, inlined((*chosen.endpoint).clone(), true)?);
    kubeconfig.select(&chosen.context, chosen.namespace.as_deref());
    Ok(text::to_base64(kubeconfig.to_yaml()))
}
