//! One run's references to secrets, and the values that must not show in what it leaves behind.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use kubefn_api::outcome::MIN_HIDDEN_BYTES;
use kubefn_api::reference::{self, Reference, ReferenceError, Source};
use kubefn_api::{ErrorType, Failure};
use kubefn_formats::{json, text, yaml};
use serde_json::Value;

use crate::{Capabilities, Platform, Unmocked};

/// The most secrets and parameters that one run may fetch.
const MAX_SOURCES: usize = 100;

/// Resolves references, such as `{{kubefn:ssm:...}}`, for one run, and remembers what it put in.
pub struct Secrets<'a> {
    platform: &'a Platform,
    is_allowed: bool,
    fetched: RefCell<BTreeMap<Source, String>>,
    /// Each value that was put in, as it is and as base64.
    used: RefCell<BTreeSet<String>>,
}

/// Why a reference could not be resolved.
#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    /// The command's origin may not read secrets.
    #[error(
        "a reference to a secret works only in a command of the module, of a stack or of Terraform"
    )]
    NotAllowed,
    /// The reference is misspelt.
    #[error(transparent)]
    Malformed(#[from] ReferenceError),
    /// A file with a reference cannot be parsed, so the value could change its structure.
    #[error(
        "a file with a reference to a secret must be YAML or JSON objects, with each reference in quotes"
    )]
    NotObjects,
    /// The run refers to too many secrets.
    #[error("a command may refer to {MAX_SOURCES} secrets at most")]
    TooMany,
    /// AWS did not give the secret.
    #[error(transparent)]
    Aws(#[from] kubefn_aws::Error),
    /// The test case does not give the secret.
    #[error(transparent)]
    Unmocked(#[from] Unmocked),
    /// The reference names a key that the secret lacks.
    #[error("a secret is no JSON object with the key {0:?}")]
    MissingKey(String),
}

impl From<SecretError> for Failure {
    fn from(error: SecretError) -> Self {
        let error_type = match error {
            SecretError::NotAllowed => ErrorType::Refused,
            SecretError::Malformed(_) | SecretError::NotObjects => ErrorType::InvalidEvent,
            SecretError::TooMany
            | SecretError::Unmocked(_)
            | SecretError::Aws(_)
            | SecretError::MissingKey(_) => ErrorType::CommandFailed,
        };
        error_type.because(error)
    }
}

impl<'a> Secrets<'a> {
    /// Nothing is fetched until a reference is met.
    pub fn new(platform: &'a Platform, capabilities: Capabilities) -> Self {
        Self {
            platform,
            is_allowed: capabilities.secrets,
            fetched: RefCell::default(),
            used: RefCell::default(),
        }
    }

    /// Replaces each reference in the text with its value.
    pub async fn resolve(&self, text: &mut String) -> Result<(), SecretError> {
        if !reference::is_in(text) {
            return Ok(());
        }
        if !self.is_allowed {
            return Err(SecretError::NotAllowed);
        }
        // From the last to the first, so that a replacement moves none that is still to come.
        for reference in reference::find(text)?.into_iter().rev() {
            // The box keeps the large future of an AWS call out of every run that makes none.
            let value = Box::pin(self.value(&reference)).await?;
            text.replace_range(reference.place, &value);
            self.remember(text::to_base64(&value));
            self.remember(value);
        }
        Ok(())
    }

    /// Resolves the references in every string of a value.
    pub async fn resolve_all(&self, value: &mut Value) -> Result<(), SecretError> {
        for text in json::strings_mut(value) {
            self.resolve(text).await?;
        }
        Ok(())
    }

    /// Resolves the references in a file, which is rewritten as JSON if it has any.
    ///
    /// It works on the parsed documents, so that a value stays one string whatever it holds. Where
    /// secrets are not allowed the file is left as it is, since it may be a template for others.
    pub async fn resolve_file(&self, content: &mut Vec<u8>) -> Result<(), SecretError> {
        if !self.is_allowed {
            return Ok(());
        }
        let Ok(text) = text::decode(content) else {
            return Ok(());
        };
        if !reference::is_in(&text) {
            return Ok(());
        }
        let mut documents = Vec::new();
        for document in yaml::documents(&text) {
            match document {
                Ok(object) if object.is_object() => documents.push(object),
                _ => return Err(SecretError::NotObjects),
            }
        }
        let mut resolved = String::new();
        for mut document in documents {
            self.resolve_all(&mut document).await?;
            resolved += &format!("{document}\n");
        }
        *content = resolved.into_bytes();
        Ok(())
    }

    async fn value(&self, reference: &Reference) -> Result<String, SecretError> {
        let whole = self.fetch(&reference.source).await?;
        let Some(key) = &reference.key else {
            return Ok(whole);
        };
        // The parser's own error could quote the secret.
        let missing = || SecretError::MissingKey(key.clone());
        let object: Value = serde_json::from_str(&whole).map_err(|_| missing())?;
        match &object[key] {
            Value::Null => Err(missing()),
            Value::String(text) => Ok(text.clone()),
            other => Ok(other.to_string()),
        }
    }

    async fn fetch(&self, source: &Source) -> Result<String, SecretError> {
        if let Some(known) = self.fetched.borrow().get(source) {
            return Ok(known.clone());
        }
        if self.fetched.borrow().len() >= MAX_SOURCES {
            return Err(SecretError::TooMany);
        }
        let value = match &self.platform.mocks {
            Some(mocks) => {
                let (Source::Secret { id: name, .. } | Source::Parameter(name)) = source;
                let given = mocks.secrets.get(name).cloned();
                given.ok_or_else(|| Unmocked(format!("the secret {name}")))?
            }
            None => self.platform.aws.secret(source, None, None).await?,
        };
        self.fetched
            .borrow_mut()
            .insert(source.clone(), value.clone());
        Ok(value)
    }

    fn remember(&self, value: String) {
        if value.len() >= MIN_HIDDEN_BYTES {
            self.used.borrow_mut().insert(value);
        }
    }

    /// Hides the secrets in every string of a value.
    pub fn hide_in(&self, value: &mut Value) {
        if self.used.borrow().is_empty() {
            return;
        }
        for text in json::strings_mut(value) {
            self.hide(text);
        }
    }

    /// Replaces each secret that this run has used with `***`.
    pub fn hide(&self, text: &mut String) {
        let used = self.used.borrow();
        // The longest go first, or a secret that holds another would be hidden only in part.
        let mut values: Vec<&String> = used.iter().collect();
        values.sort_by_key(|value| Reverse(value.len()));
        for value in values {
            *text = text.replace(value, "***");
        }
    }
}
