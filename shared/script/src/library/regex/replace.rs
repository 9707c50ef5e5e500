use crate::library::support::*;

pub const FUNCTION: Function = Function {
    name: "regex::replace",
    parameters: "pattern, text, replacement",
    about: "Replaces every match. `$1` in the replacement is the first group.",
    examples: &[(r#"regex::replace("^docker.io/(.*)", "docker.io/app", "mirror/$1")"#, r#""mirror/app""#)],
    body: Body::Pure(|module, name| {
        module.set_native_fn(name, replace);
    }),
};

fn replace(source: &str, text: &str, replacement: &str) -> Fallible<String> {
    Ok(pattern(source)?.replace_all(text, replacement).into())
}
