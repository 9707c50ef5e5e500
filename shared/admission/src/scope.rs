//! The kinds, subresources and operations of a rule: for judging a request, and for the API server.

use kubefn_cluster::Resource;
use kubefn_core::admission::{Match, Operation};

use crate::{Phase, Request};

const EPHEMERAL: &str = "ephemeralcontainers";
/// Kinds that are only ever sent to a subresource: each with its group and resource.
const SUBRESOURCE_KINDS: [(&str, &str, &str); 7] = [
    ("Scale", "*", "*/scale"),
    ("Eviction", "", "pods/eviction"),
    ("Binding", "", "pods/binding"),
    ("PodExecOptions", "", "pods/exec"),
    ("PodAttachOptions", "", "pods/attach"),
    ("PodPortForwardOptions", "", "pods/portforward"),
    ("TokenRequest", "", "serviceaccounts/token"),
];

pub struct Scope(Vec<Kind>);

/// `*` stands for any.
struct Kind {
    group: String,
    /// Empty where the rule gives the plural.
    name: String,
    plural: String,
    /// A custom kind's plural is only guessed from its name.
    is_plural_sure: bool,
    /// For one of `SUBRESOURCE_KINDS`.
    only_at: Option<&'static str>,
}

/// A line of a webhook's `rules`.
pub struct Route {
    pub group: String,
    pub resource: String,
    pub operation: Operation,
}

impl Kind {
    fn of(text: &str) -> Self {
        let (word, group) = text.split_once('.').unwrap_or((text, "*"));
        let custom =
            Self { group: group.into(), name: word.into(), plural: word.into(), is_plural_sure: true, only_at: None };
        match (SUBRESOURCE_KINDS.into_iter().find(|(name, ..)| *name == text), Resource::builtin_called(text)) {
            (Some((_, group, resource)), _) => Self { group: group.into(), only_at: Some(resource), ..custom },
            (_, Some(it)) => {
                Self { group: it.group().into(), name: it.kind.clone(), plural: it.plural.clone(), ..custom }
            }
            _ if word.starts_with(char::is_uppercase) => {
                Self { plural: Resource::guessed("", word).plural.clone(), is_plural_sure: false, ..custom }
            }
            _ => Self { name: String::new(), ..custom },
        }
    }

    fn is_that_of(&self, request: &Request) -> bool {
        (self.name == request.kind || self.plural == request.plural || self.plural == "*")
            && (self.group == request.group || self.group == "*")
    }

    fn is_pod(&self) -> bool {
        self.group.is_empty() && self.plural == "pods"
    }
}

/// Most of a Pod cannot change, so a patch to an update would fail it.
fn operations(filter: &Match, is_pod: bool, is_subresource: bool, phase: Phase) -> &[Operation] {
    use Operation::*;
    filter.operations.as_deref().unwrap_or(match () {
        () if is_subresource => &[Create, Update, Connect],
        () if is_pod && phase == Phase::Mutate => &[Create],
        () => &[Create, Update],
    })
}

/// A debug container is added by an UPDATE, but a rule for new Pods is meant for it too.
fn writes(operations: &[Operation]) -> bool {
    operations.contains(&Operation::Create) || operations.contains(&Operation::Update)
}

impl Scope {
    pub fn of(filter: &Match) -> Self {
        Self(
            filter
                .kinds
                .as_ref()
                .map_or_else(|| vec![Kind::of("*")], |kinds| kinds.iter().map(|text| Kind::of(text)).collect()),
        )
    }

    pub fn covers(&self, filter: &Match, request: &Request, phase: Phase) -> bool {
        let Some(kind) = self.0.iter().find(|kind| kind.is_that_of(request)) else { return false };
        let subresource = request.subresource.as_str();
        let is_named = match &filter.subresources {
            Some(names) => !subresource.is_empty() && names.iter().any(|name| name == subresource || name == "*"),
            None if subresource == EPHEMERAL && request.is_for_pod() => {
                return writes(operations(filter, true, false, phase));
            }
            None => subresource.is_empty() || kind.only_at.is_some(),
        };
        is_named
            && operations(filter, request.is_for_pod(), !subresource.is_empty(), phase).contains(&request.operation)
    }

    pub fn routes(&self, filter: &Match, phase: Phase) -> Result<Vec<Route>, String> {
        let mut routes = Vec::new();
        for kind in &self.0 {
            if kind.group == "*" && kind.plural != "*" && kind.only_at.is_none() {
                return Err(format!(
                    "{} is no built-in kind: give its group too, as in {}.example.com",
                    kind.plural, kind.plural
                ));
            }
            let plural = if kind.is_plural_sure { &kind.plural } else { "*" };
            let resources = match (kind.only_at, &filter.subresources) {
                (Some(resource), _) => vec![resource.to_owned()],
                (None, Some(names)) => names.iter().map(|name| format!("{plural}/{name}")).collect(),
                (None, None) => vec![plural.into()],
            };
            let is_subresource = kind.only_at.is_some() || filter.subresources.is_some();
            let operations = operations(filter, kind.is_pod(), is_subresource, phase);
            for resource in resources {
                routes.extend(operations.iter().map(|&operation| Route {
                    group: kind.group.clone(),
                    resource: resource.clone(),
                    operation,
                }));
            }
            if (kind.is_pod() || (plural, kind.group.as_str()) == ("*", "*")) && !is_subresource && writes(operations) {
                routes.push(Route {
                    group: String::new(),
                    resource: format!("pods/{EPHEMERAL}"),
                    operation: Operation::Update,
                });
            }
        }
        Ok(routes)
    }
}
