//! What Terraform and the CDK deploy: the template and the module's layer, as files.
//!
//! Both make the stack themselves, from the same template as `deploy`. A bundle fits any account
//! and region, so nothing here calls AWS.

use std::fs;
use std::path::{self, Path, PathBuf};

use kubefn_module::{FileError, Module, Settings};
use serde::Serialize;

use crate::artifacts::content_name;
use crate::code::{Code, tools_zip};
use crate::grants::{Account, Grants};
use crate::layer::{Contents, Layer};
use crate::stack::{BUNDLED, VERSION};
use crate::template::Template;
use crate::{DeployError, Observer, Parameters, Result, Warning, Webhook, parameters};

/// What to bundle.
#[derive(Debug)]
pub struct BundleOptions {
    /// Where the template and the module's layer are written.
    pub directory: PathBuf,
    /// The Lambda zip. Without one, `KUBEFN_ZIP` and the usual places are tried.
    pub zip: Option<PathBuf>,
    /// Whether to include the tools layer even if the module is not seen to need it.
    pub tools: bool,
    /// Whether to switch the interpreter on even if the module has no interpreter of its own.
    pub interpreter: bool,
}

/// The files to upload. Terraform's `external` data source reads it, and so each field is text.
#[derive(Debug, Serialize)]
pub struct Bundle {
    template: PathBuf,
    code: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<PathBuf>,
}

/// Checks the module that the settings name, if they name one, and writes the bundle.
pub async fn bundle(
    options: &BundleOptions,
    settings: Settings,
    observer: &dyn Observer,
) -> Result<Bundle> {
    let code = Code::find(options.zip.as_deref())?;
    let layer = Layer::pack(&settings, observer).await?;
    let module = Module::load(settings)?;
    let tools = tools_for(options, &code, layer.as_ref(), observer)?;

    let mut template = Template::for_module(&module.spec)?;
    let mut layer_file = None;
    if let Some(layer) = &layer {
        let references = Contents::of(&layer.zip)?.references;
        template.add_grants(&Grants::of(&module.spec, &references, &Account::OF_STACK))?;
        layer_file = Some(write(&options.directory, "zip", &layer.zip)?);
    }
    let mut defaults = Parameters::from([("Architecture".into(), code.architecture.into())]);
    parameters::switch_functions(&mut defaults, &module.spec);
    if options.interpreter {
        parameters::set_switch(&mut defaults, Webhook::Interpreter.parameter(), true);
    }
    template.drop_unused_webhooks(&defaults);
    template.set_defaults(&defaults);
    template.take_name_and_code_as_parameters();
    template.add_output(VERSION, &code.version());
    template.add_output(BUNDLED, "true");

    Ok(Bundle {
        template: write(&options.directory, "json", template.to_json().as_bytes())?,
        code: absolute(&code.path)?,
        module: layer_file,
        tools,
    })
}

fn tools_for(
    options: &BundleOptions,
    code: &Code,
    layer: Option<&Layer>,
    observer: &dyn Observer,
) -> Result<Option<PathBuf>> {
    if !options.tools {
        match layer {
            Some(Layer { tools, .. }) if !tools.is_empty() && tools_zip().is_none() => {
                observer.warning(Warning::ToolsMissing { tools });
                return Ok(None);
            }
            Some(Layer { tools, .. }) if !tools.is_empty() => {}
            _ => return Ok(None),
        }
    }
    let tools = code.tools()?.ok_or(DeployError::NoTools)?;
    absolute(&tools.path).map(Some)
}

/// Writes a file whose name follows from its content, so that several bundles can share a directory.
fn write(directory: &Path, extension: &str, content: &[u8]) -> Result<PathBuf> {
    let file = absolute(&directory.join(content_name(extension, content)))?;
    let written = fs::create_dir_all(directory).and_then(|()| fs::write(&file, content));
    match written {
        Ok(()) => Ok(file),
        Err(source) => Err(DeployError::NotWritten { path: file, source }),
    }
}

fn absolute(file: &Path) -> Result<PathBuf> {
    Ok(path::absolute(file).map_err(FileError::from)?)
}
