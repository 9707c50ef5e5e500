//! `kubefn init` and `kubefn check`.

use std::path::Path;
use std::{fs, io};

use kubefn_api::Failure;
use kubefn_api::faults::FILE_NAME;
use kubefn_formats::yaml;
use kubefn_module::spec::ModuleSpec;
use kubefn_module::{Module, Settings};
use kubefn_run::LOCAL_STORE;
use serde_json::json;

use crate::{exit_code, print};

/// Writes a starter module, unless that would replace a file.
pub fn init(directory: &Path) -> Result<(), Failure> {
    let about_directory = |error| Failure::invalid(error).about(directory.display());
    let spec = starter_spec(directory).map_err(about_directory)?;
    let schema = format!("{:#}\n", ModuleSpec::schema());
    let files = [
        (FILE_NAME, spec.as_str()),
        ("hello.rhai", include_str!("starter/hello.rhai")),
        ("tests/hello.yaml", include_str!("starter/hello-test.yaml")),
        ("kubefn.schema.json", &schema),
    ];
    for (name, _) in files {
        let path = directory.join(name);
        if path.exists() {
            return Err(Failure::invalid(format!(
                "{} exists, so nothing was written",
                path.display()
            )));
        }
    }
    write(directory, &files).map_err(about_directory)?;
    print(format!(
        "Wrote a module in {}. There, try `kubefn check`, `kubefn test` and `kubefn serve`.",
        directory.display()
    ));
    Ok(())
}

/// The module takes its directory's name, since a deploy tells one module from another by its name.
fn starter_spec(directory: &Path) -> io::Result<String> {
    fs::create_dir_all(directory)?;
    let directory = directory.canonicalize()?;
    let Some(name) = directory.file_name() else {
        return Err(io::Error::other("it has no name to give to the module"));
    };
    let name_line = yaml::to_string(&json!({"name": name.to_string_lossy()}));
    Ok(include_str!("starter/kubefn.yaml").replace("name: starter\n", &name_line))
}

fn write(directory: &Path, files: &[(&str, &str)]) -> io::Result<()> {
    fs::create_dir_all(directory.join("tests"))?;
    for (name, content) in files {
        fs::write(directory.join(name), content)?;
    }
    let gitignore = directory.join(".gitignore");
    if !gitignore.exists() {
        fs::write(gitignore, format!("/{LOCAL_STORE}\n"))?;
    }
    Ok(())
}

/// Prints the module's faults. Warnings alone leave the exit code at 0.
pub async fn check(mut settings: Settings) -> Result<i32, Failure> {
    let directory = settings.module.clone().unwrap_or(".".into());
    settings.has_tools_layer = kubefn_deploy::tools_zip().is_some_and(|zip| zip.exists());
    let mut faults = kubefn_module::check(&directory, settings.clone())
        .await?
        .faults;
    if faults.iter().all(|fault| fault.is_warning) {
        faults.extend(kubefn_deploy::check_for_deployment(&Module::load(
            settings,
        )?));
    }
    for fault in &faults {
        print(fault);
    }
    let errors = faults.iter().filter(|fault| !fault.is_warning).count();
    match errors {
        0 => print("No faults."),
        1 => print("1 fault."),
        _ => print(format!("{errors} faults.")),
    }
    Ok(exit_code(errors == 0))
}
