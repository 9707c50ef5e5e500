//! What Terraform and the CDK deploy: the template and the zips that it names, as files.
//!
//! Both make the stack themselves, from the same template as `deploy`. A bundle fits any account
//! and region, so nothing here calls AWS.

use std::path::{Path, PathBuf};
use std::{fs, io, process};

use kubefn_module::{Module, Settings};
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
    /// Where the files are written.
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
    template.take_versions_as_parameters();
    template.add_output(VERSION, &code.version());
    template.add_output(BUNDLED, "true");

    Ok(Bundle {
        template: write(&options.directory, "json", template.to_json().as_bytes())?,
        code: write(&options.directory, "zip", &code.zip)?,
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
        let Some(Layer { tools: needed, .. }) = layer else {
            return Ok(None);
        };
        if needed.is_empty() {
            return Ok(None);
        }
        if tools_zip().is_none() {
            observer.warning(Warning::ToolsMissing { tools: needed });
            return Ok(None);
        }
    }
    let tools = code.tools()?.ok_or(DeployError::NoTools)?;
    write(&options.directory, "zip", &tools.zip).map(Some)
}

/// Writes a file whose name follows from its content, so that its path changes exactly when that does.
fn write(directory: &Path, extension: &str, content: &[u8]) -> Result<PathBuf> {
    let file = directory.join(content_name(extension, content));
    match replace_file(directory, &file, content) {
        Ok(()) => Ok(file),
        Err(source) => Err(DeployError::NotWritten { path: file, source }),
    }
}

/// Another bundle may be reading the same file, and must never find it half written.
fn replace_file(directory: &Path, file: &Path, content: &[u8]) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    let unfinished = file.with_extension(process::id().to_string());
    fs::write(&unfinished, content)?;
    fs::rename(unfinished, file)
}
