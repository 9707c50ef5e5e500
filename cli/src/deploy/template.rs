//! `template.yaml`, as it is sent for one module.

use kubefn_core::module::ModuleSpec;
use kubefn_core::object::Fields;
use kubefn_core::{json, text, yaml};
use serde_json::{Value, json};

use super::{Parameters, Result};

pub struct Template(pub Value);

pub fn switch(name: &str, is_on: bool) -> (String, String) {
    (name.into(), if is_on { "on" } else { "off" }.into())
}

/// What the module needs is on, and nothing else.
pub fn switches(module: &ModuleSpec) -> Parameters {
    let mut switches = Parameters::from([switch("Schedules", !module.schedules.is_empty())]);
    // Never switched off unasked: a control plane may be calling it, for the bundled kinds alone.
    switches.extend((!module.interpreters.is_empty()).then(|| switch("Interpreter", true)));
    switches
}

impl Template {
    pub fn new(_module: &ModuleSpec) -> Result<Self> {
        Ok(Self(yaml::parse(include_str!("../../../template.yaml")).map_err(|error| error.problem)?))
    }

    pub fn defaults(&self) -> Parameters {
        self.0["Parameters"].entries().map(|(name, it)| (name.clone(), json::go_display(&it["Default"]))).collect()
    }

    pub fn check(&self, parameters: &Parameters) -> Result<()> {
        let known: Vec<_> = self.0["Parameters"].entries().map(|(name, _)| name).collect();
        match parameters.keys().find(|name| !known.contains(name)) {
            Some(name) => Err(format!("the template has no parameter {name}{}", text::suggestion(name, &known)).into()),
            None => Ok(()),
        }
    }

    pub fn set_code(&mut self, bucket: &str, key: &str) {
        for code in self.0.map_at(&["Resources"]).values_mut().filter_map(|it| it.pointer_mut("/Properties/Code")) {
            *code = json!({"S3Bucket": bucket, "S3Key": key});
        }
    }
}
