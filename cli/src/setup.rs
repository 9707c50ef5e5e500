//! The flags that say where the module, the store and AWS are.

use std::path::{Path, PathBuf};

use clap::Args;
use kubefn_api::Failure;
use kubefn_api::faults::FILE_NAME;
use kubefn_module::Settings;
use kubefn_run::Clock;

#[derive(Args, Clone)]
#[command(next_help_heading = "Module")]
pub struct Setup {
    /// The module's directory. Commands that need one default to the current directory
    #[arg(long, global = true, value_name = "DIRECTORY")]
    module: Option<PathBuf>,
    /// s3://bucket/prefix, or a directory [default: .kubefn in the module]
    #[arg(long, global = true, value_name = "LOCATION")]
    store: Option<String>,
    /// The AWS region [default: the AWS SDK's]
    #[arg(long, global = true)]
    region: Option<String>,
    /// The module that a script to be run lies in.
    #[arg(skip)]
    pub module_of_script: Option<PathBuf>,
}

impl Setup {
    /// The variables' settings, with the flags over them. There is a module only if one is named.
    pub fn settings(self) -> Result<Settings, Failure> {
        let mut settings = Settings::from_environment(Clock::system())?;
        settings.module = self.module.or(settings.module);
        settings.region = self.region;
        let local_store = settings.local_store().to_string_lossy().into_owned();
        settings.store = self.store.or(settings.store).or(Some(local_store));
        Ok(settings)
    }

    /// Whether a flag or a variable says where the store is.
    pub fn names_store(&self) -> bool {
        self.store.is_some()
            || std::env::var_os("KUBEFN_STORE").is_some_and(|store| !store.is_empty())
    }

    /// Fails if either flag is given, for a command that acts on something else.
    pub fn forbid_module_and_store(&self, subject: &str) -> Result<(), Failure> {
        if self.module.is_some() || self.store.is_some() {
            return Err(Failure::invalid(format!(
                "--module and --store do not go with {subject}"
            )));
        }
        Ok(())
    }

    /// With the module in the current directory, if there is one and no other is named.
    pub fn settings_here(self) -> Result<Settings, Failure> {
        let of_script = self.module_of_script.clone();
        let mut settings = self.settings()?;
        let here = Path::new(FILE_NAME).exists().then(|| ".".into());
        settings.module = settings.module.or(here).or(of_script);
        Ok(settings)
    }

    /// As [`Self::settings_here`], for a subcommand that cannot do without a module.
    pub fn settings_with_module(self) -> Result<Settings, Failure> {
        let settings = self.settings_here()?;
        if settings.module.is_some() {
            return Ok(settings);
        }
        let advice = if Path::new("kubefn.yml").exists() {
            "rename kubefn.yml"
        } else {
            "give --module, or start one with `kubefn init`"
        };
        Err(Failure::invalid(format!(
            "there is no {FILE_NAME} here: {advice}"
        )))
    }
}
