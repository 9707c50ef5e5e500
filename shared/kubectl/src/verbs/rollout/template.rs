//! A pod template for people, in the layout of kubectl's. Probes and volume sources are left out.

use kubefn_core::json;
use kubefn_core::object::Fields;
use serde_json::Value;

fn or_none(parts: Vec<String>, separator: &str) -> String {
    if parts.is_empty() { "<none>".into() } else { parts.join(separator) }
}

fn pairs(map: &Value, between: &str) -> Vec<String> {
    map.as_object()
        .map(json::sorted)
        .into_iter()
        .flatten()
        .map(|(key, value)| format!("{key}{between}{}", value.text()))
        .collect()
}

/// A heading with its lines beneath it, or with `<none>` beside it.
fn block(heading: &str, indent: &str, lines: Vec<String>) -> String {
    match lines.is_empty() {
        true => format!("{heading}:\t<none>\n"),
        false => format!("{heading}:\n{}", lines.iter().map(|line| format!("{indent}{line}\n")).collect::<String>()),
    }
}

pub fn describe(template: &Value) -> String {
    let (metadata, spec) = (&template["metadata"], &template["spec"]);
    let mut out = format!("Pod Template:\n  Labels:\t{}\n", or_none(pairs(&metadata["labels"], "="), "\n\t"));
    if metadata["annotations"].is_object() {
        out += &format!("  Annotations:\t{}\n", or_none(pairs(&metadata["annotations"], ": "), "\n\t"));
    }
    if let Some(account) = spec["serviceAccountName"].as_str() {
        out += &format!("  Service Account:\t{account}\n");
    }
    for (title, list) in [("Init Containers", "initContainers"), ("Containers", "containers")] {
        if !spec[list].list().is_empty() {
            out += &format!("  {title}:\n{}", spec[list].list().iter().map(container).collect::<String>());
        }
    }
    out += &block(
        "  Volumes",
        "   ",
        spec["volumes"].list().iter().map(|volume| format!("{}:", volume["name"].text())).collect(),
    );
    let tolerations =
        spec["tolerations"].list().iter().map(|it| format!("{}:{}", it["key"].text(), it["effect"].text())).collect();
    out + &format!(
        "  Node-Selectors:\t{}\n  Tolerations:\t{}\n",
        or_none(pairs(&spec["nodeSelector"], "="), "\n\t"),
        or_none(tolerations, "\n\t")
    )
}

fn container(container: &Value) -> String {
    let mut out = format!("   {}:\n    Image:\t{}\n", container["name"].text(), container["image"].text());
    let ports = container["ports"].list();
    for (title, key) in [("Port", "containerPort"), ("Host Port", "hostPort")] {
        let listed = ports.iter().map(|port| format!("{}/{}", port[key].int(), port["protocol"].text())).collect();
        out += &format!("    {title}{}:\t{}\n", if ports.len() > 1 { "s" } else { "" }, or_none(listed, ", "));
    }
    let words = |key: &str| container[key].list().iter().map(|word| word.text().to_owned()).collect();
    let amounts = |key: &str| pairs(&container["resources"][key], ":\t");
    let optional: [(&str, Vec<String>); 4] = [
        ("Command", words("command")),
        ("Args", words("args")),
        ("Limits", amounts("limits")),
        ("Requests", amounts("requests")),
    ];
    for (title, lines) in optional.into_iter().filter(|(_, lines)| !lines.is_empty()) {
        out += &block(&format!("    {title}"), "      ", lines);
    }
    out += &block(
        "    Environment",
        "      ",
        container["env"].list().iter().map(|it| format!("{}:\t{}", it["name"].text(), it["value"].text())).collect(),
    );
    let mount = |it: &Value| {
        format!(
            "{} from {} ({})",
            it["mountPath"].text(),
            it["name"].text(),
            if it["readOnly"] == true { "ro" } else { "rw" }
        )
    };
    out + &block("    Mounts", "      ", container["volumeMounts"].list().iter().map(mount).collect())
}
