//! A chart's values: one layer, or a list of layers of which later ones win.

use kubefn_formats::json::{self, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::reference;

/// A chart's values: an object, YAML text, `{file}`, or a list of those, of which later ones win.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, try_from = "Value")]
#[schemars(!try_from)]
pub enum Values {
    One(Layer),
    Many(Vec<Layer>),
}

/// What one of Helm's `--values` files would hold.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "ValuesLayer")]
pub enum Layer {
    File {
        /// A file of the command or of the module, or at a terminal of this machine.
        file: String,
    },
    /// YAML or JSON text.
    Text(String),
    /// The values themselves.
    Object(Object),
}

/// A layer is of this type, and so holds no values.
#[derive(Debug, thiserror::Error)]
#[error("expected an object, YAML text or a `file`, found {0}")]
pub struct NotALayer(&'static str);

impl Values {
    /// The layers, from the first to the one that wins.
    pub fn layers(&self) -> &[Layer] {
        match self {
            Self::One(layer) => std::slice::from_ref(layer),
            Self::Many(layers) => layers,
        }
    }
}

impl TryFrom<Value> for Values {
    type Error = NotALayer;

    fn try_from(value: Value) -> Result<Self, NotALayer> {
        let Value::Array(items) = value else {
            return Ok(Self::One(value.try_into()?));
        };
        let layers: Result<_, _> = items.into_iter().map(Layer::try_from).collect();
        Ok(Self::Many(layers?))
    }
}

impl TryFrom<Value> for Layer {
    type Error = NotALayer;

    fn try_from(value: Value) -> Result<Self, NotALayer> {
        match value {
            Value::String(text) => Ok(Self::Text(text)),
            Value::Object(object) => match object.get("file") {
                Some(Value::String(file)) if object.len() == 1 => {
                    Ok(Self::File { file: file.clone() })
                }
                _ => Ok(Self::Object(object)),
            },
            other => Err(NotALayer(json::type_name(&other))),
        }
    }
}

/// One of `set` is not what helm's `--set` takes.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "each of `set` must be PATH=VALUE, and a reference to a secret or a variable belongs in `values`"
)]
pub struct BadAssignment;

/// Checks the form of what goes to helm's `--set`. A secret there would show on a command line.
pub fn check_assignments(assignments: &[String]) -> Result<(), BadAssignment> {
    let has_reference = |text: &str| reference::is_in(text) || crate::vars::is_in(text);
    let is_fit = |text: &String| text.contains('=') && !has_reference(text) && !text.contains('\0');
    if assignments.iter().all(is_fit) {
        Ok(())
    } else {
        Err(BadAssignment)
    }
}
