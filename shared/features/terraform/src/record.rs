//! What a cluster remembers of one target: whose it is, and what was last applied.

use kubefn_formats::json;
use kubefn_k8s::object::Fields;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::input::{Input, short_digest};
use crate::target::Target;

/// The label whose value is the resource's id, by which its records are found after a rename.
pub const ID_LABEL: &str = "kubefn.dev/terraform";
const FORMAT: &str = "1";

/// A target's record, which is kept as a ConfigMap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub target: Target,
    /// The resource that manages it.
    pub id: String,
    pub serial: Option<String>,
    /// The instance whose Delete removes it. There is none until Terraform's state has one.
    pub instance: Option<String>,
    /// Set only if the last attempt succeeded.
    pub applied: Option<Applied>,
}

/// A create or an update that succeeded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    /// The digest of its input.
    pub input: String,
    pub plan_token: String,
    /// The fingerprint of its request.
    pub request: String,
    /// What Terraform was answered.
    pub result: Value,
}

/// Why a ConfigMap cannot be read as a record.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("its format is {0:?}, and this kubefn reads only {FORMAT}")]
    Unknown(String),
    #[error("it is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
}

/// The name of the target's ConfigMap, and of its Lease.
pub fn name(target: &Target) -> String {
    format!("kubefn-terraform-{}", short_digest(&target.key()))
}

impl Record {
    /// The record that a ConfigMap holds.
    pub fn from_config_map(config_map: &Value) -> Result<Self, FormatError> {
        let data = &config_map["data"];
        if data["format"] != FORMAT {
            return Err(FormatError::Unknown(data["format"].text().into()));
        }
        Ok(serde_json::from_str(data["record"].text())?)
    }

    /// The ConfigMap that holds it.
    pub fn to_config_map(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name(&self.target), "labels": {ID_LABEL: self.id}},
            "data": {"format": FORMAT, "record": json::compact(&json!(self))},
        })
    }

    /// Whether a resource with none of these ids has it in its state.
    pub fn is_of_another(&self, ids: &[&str]) -> bool {
        self.instance.is_some() && !ids.contains(&self.id.as_str())
    }

    /// Whether a resource with the input's id, but another serial, has it in its state.
    pub fn is_of_twin(&self, input: &Input) -> bool {
        let (Some(recorded), Some(given)) = (&self.serial, &input.serial) else {
            return false;
        };
        self.instance.is_some() && self.id == input.id && recorded != given
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = include_str!("../../../../tests/formats/terraform-record-1.json");

    #[test]
    fn a_record_of_the_first_format_opens_whole_and_keeps_its_name() {
        let stored: Value = serde_json::from_str(STORED).unwrap();
        let record = Record::from_config_map(&stored).unwrap();
        assert_eq!(record.target.key(), "application web");
        assert_eq!(record.to_config_map(), stored);
    }

    #[test]
    fn a_newer_format_is_refused() {
        let mut stored: Value = serde_json::from_str(STORED).unwrap();
        stored["data"]["format"] = "2".into();
        let error = Record::from_config_map(&stored).unwrap_err();
        assert!(matches!(error, FormatError::Unknown(format) if format == "2"));
    }
}
