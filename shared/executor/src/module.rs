//! The module's directory: `kubefn.yaml`, and the files that commands may read.

use std::path::{Path, PathBuf};

use kubefn_core::command::{ClusterRef, confined_path};
use kubefn_core::module::{FILE_NAME, ModuleSpec};
use kubefn_core::text;
use kubefn_kubectl::{FileReply, FileRequest};

#[derive(Default)]
pub struct Module {
    pub spec: ModuleSpec,
    directory: Option<PathBuf>,
}

impl Module {
    pub fn load(directory: &Path) -> Result<Self, String> {
        let path = directory.join(FILE_NAME);
        let fault = |why: String| format!("{}: {why}", path.display());
        let spec =
            ModuleSpec::parse(&std::fs::read(&path).map_err(|error| fault(error.to_string()))?).map_err(fault)?;
        Ok(Self { spec, directory: directory.canonicalize().ok() })
    }

    pub fn only_cluster(&self) -> Option<ClusterRef> {
        self.spec.clusters.keys().next().filter(|_| self.spec.clusters.len() == 1).cloned().map(ClusterRef::Name)
    }

    /// Where a path that the module itself gives leads.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.directory.clone().unwrap_or_default().join(path)
    }

    /// A file or directory for a command to read: inside the module even after links, and not one that holds credentials.
    pub fn open(&self, path: &str) -> Result<FileReply, String> {
        let (Some(directory), Some(clean)) = (&self.directory, confined_path(path)) else {
            return Ok(FileReply::Missing);
        };
        let Ok(real) = directory.join(&clean).canonicalize() else { return Ok(FileReply::Missing) };
        if !real.starts_with(directory) || self.is_private(&real) {
            return Err(format!(
                "{path} is refused: a command reads neither {FILE_NAME}, nor a cluster's kubeconfig, nor what lies outside the module"
            ));
        }
        let mut reply = FileRequest::Open(real.to_string_lossy().into()).serve_locally()?;
        if let FileReply::Directory(entries) = &mut reply {
            entries.retain(|entry| !self.is_private(&real.join(&entry.name)));
        }
        Ok(reply)
    }

    fn is_private(&self, real: &Path) -> bool {
        let kubeconfigs = self.spec.clusters.values().filter_map(|cluster| cluster.file.as_deref());
        kubeconfigs
            .chain([FILE_NAME])
            .any(|private| self.resolve(private).canonicalize().is_ok_and(|private| private == real))
    }

    pub fn script(&self, path: &str) -> Result<String, String> {
        match self.open(path)? {
            FileReply::File { content, .. } => text::script(&content).map_err(|why| format!("{path}: {why}")),
            _ if self.directory.is_none() => Err(format!("{path} cannot be read: there is no module (KUBEFN_MODULE)")),
            _ => Err(format!("the module has no file {path}")),
        }
    }
}
