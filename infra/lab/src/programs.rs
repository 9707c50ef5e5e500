//! Finds the programs that the lab runs, and installs them the first time.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Result;

const INSTALLER: &str = include_str!("../install_programs.py");
const CONTROL_PLANE_PROGRAMS: [&str; 4] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kubectl",
];

/// Where etcd and the Kubernetes programs are: `KUBEBUILDER_ASSETS`, or else our pinned builds.
pub fn directory() -> Result<PathBuf> {
    match std::env::var_os("KUBEBUILDER_ASSETS") {
        Some(assets) if !assets.is_empty() => checked_assets(Path::new(&assets)),
        _ => install(&[]),
    }
}

/// Where the pinned builds are, MinIO among them. Beside it are `helm3`, `ministack` and `moto`,
/// whose Python has the Kubernetes client too.
pub fn directory_with_aws() -> Result<PathBuf> {
    install(&["--aws"])
}

/// Where OpenTofu is. Beside it is `offline.tfrc`, with which it finds its providers.
pub fn directory_of_terraform() -> Result<PathBuf> {
    install(&["--terraform"])
}

fn checked_assets(assets: &Path) -> Result<PathBuf> {
    // The programs run in the lab's directory, where a relative path would not lead to them.
    let assets = std::path::absolute(assets)?;
    for program in CONTROL_PLANE_PROGRAMS {
        if !assets.join(program).exists() {
            let advice = "add it, or unset the variable to have it installed";
            return Err(format!("KUBEBUILDER_ASSETS lacks {program}: {advice}").into());
        }
    }
    Ok(assets)
}

/// Installs whichever pinned builds are missing, and gives their directory.
fn install(options: &[&str]) -> Result<PathBuf> {
    let output = Command::new("python3")
        .args(["-c", INSTALLER])
        .args(options)
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("python3: {error}"))?;
    if !output.status.success() {
        return Err("the lab's programs could not be installed".into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().into())
}
