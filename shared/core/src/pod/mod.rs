//! What a pod template asks of a node, and which other objects it needs.

mod dependencies;
mod requirements;

pub(crate) use dependencies::reference;
pub use dependencies::{config_references, dependencies};
pub use requirements::requirements;

#[cfg(test)]
pub(crate) mod tests {
    pub fn yaml(text: &str) -> serde_json::Value {
        crate::yaml::parse(text).unwrap()
    }
}
