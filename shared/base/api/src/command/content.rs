//! The forms in which a command carries its arguments, scripts and files.

use kubefn_formats::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A kubectl command.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a command line or a list of text arguments"
)]
pub enum Arguments {
    /// A line, which is split into words as a shell would split it.
    Line(String),
    /// The words themselves.
    List(Vec<String>),
}

/// A bash or rhai script.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = r#"expected text, {"base64": ...} or {"file": ...}"#
)]
pub enum Script {
    /// The script itself.
    Text(String),
    Base64 {
        /// The script, as base64.
        base64: String,
    },
    File {
        /// The path of a file in the module.
        file: String,
    },
}

/// The bytes of a file, or of standard input.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = r#"expected text or {"base64": ...}"#
)]
pub enum Content {
    /// Text.
    Text(String),
    Base64 {
        /// Any bytes, as base64.
        base64: String,
    },
}

/// [`Content`] that claims to be base64, and is not. The message follows the content's name.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("is not valid base64")]
pub struct NotBase64;

impl Content {
    /// Text where the bytes are UTF-8, and otherwise base64.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => Self::Text(text),
            Err(error) => Self::Base64 {
                base64: text::to_base64(error.as_bytes()),
            },
        }
    }

    /// The bytes that it stands for.
    pub fn bytes(&self) -> Result<Vec<u8>, NotBase64> {
        match self {
            Self::Text(text) => Ok(text.clone().into_bytes()),
            Self::Base64 { base64 } => text::from_base64(base64).ok_or(NotBase64),
        }
    }
}
