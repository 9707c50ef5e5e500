//! The `sync` command, and the manifests that tests of it are made of.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use kubefn_k8s::patch;
use kubefn_lab::{Answer, Front, Reaction};

use crate::support::*;
use crate::surroundings::unique;

impl Bench {
    /// The event for a sync that prunes, as the application that is named like the namespace.
    /// `more` is merged into its `sync`.
    pub fn sync_event(&self, manifests: Value, more: Value) -> Value {
        let sync = json!({"application": self.namespace, "prune": true, "manifests": manifests});
        json!({"sync": with(sync, more)})
    }

    /// Runs [`Self::sync_event`].
    pub fn sync(&self, manifests: Value, more: Value) -> Answer {
        self.run(self.sync_event(manifests, more))
    }

    /// Syncs a ConfigMap for each letter.
    pub fn sync_maps(&self, names: &str, more: Value) -> Answer {
        self.sync(maps(names), more)
    }

    /// Syncs with fields of the command itself, such as `dryRun` or `guard`.
    pub fn sync_under(&self, manifests: Value, command: Value) -> Answer {
        self.run(with(self.sync_event(manifests, json!({})), command))
    }

    /// What the real kubectl finds at a JSONPath.
    pub fn field(&self, object: &str, path: &str) -> String {
        let arguments = format!("get {object} --ignore-not-found -o jsonpath={{{path}}}");
        self.real(&arguments, "")
    }

    /// The object as the real kubectl finds it.
    pub fn object(&self, name: &str) -> Value {
        serde_json::from_str(&self.real(&format!("get {name} -o json"), "")).unwrap()
    }

    /// Has the real kubectl write a merge patch. `object` may be followed by flags.
    pub fn patch(&self, object: &str, patch: Value) {
        let arguments = format!("patch {object} --type=merge --patch-file=/dev/stdin");
        self.real(&arguments, &patch.to_string());
    }

    /// Runs the documented drift check, which fails if a sync would change anything.
    pub fn check_drift(&self, manifests: Value, more: Value) -> Answer {
        let check = json!({"dryRun": true, "guard": {"maxChanges": 0}});
        self.run(with(self.sync_event(manifests, more), check))
    }

    /// An API group that only this bench uses.
    pub fn group(&self) -> String {
        format!("{}.example.com", self.namespace)
    }

    /// Has the server seem to forbid the deletion of the object `b`, with the message `not b`.
    pub fn forbid_deleting_b(&mut self) -> Front {
        self.behind(|request| {
            if request.method() == "DELETE" && request.path().ends_with("/b") {
                status(403, "not b")
            } else {
                Reaction::Forward
            }
        })
    }
}

/// A ConfigMap for each letter.
pub fn maps(names: &str) -> Value {
    names
        .chars()
        .map(|name| config_map(&name.to_string(), "1"))
        .collect()
}

/// The object after a merge patch.
pub fn with(mut object: Value, more: Value) -> Value {
    patch::merge(&mut object, &more);
    object
}

/// The object with one more annotation.
pub fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

/// A Deployment of one container. `pod` is merged into its pods' spec.
pub fn deployment(name: &str, pod: Value) -> Value {
    let containers = json!({"containers": [{"name": "c", "image": "app:1"}]});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": with(containers, pod)},
        },
    })
}

/// The CRD of a `Thing` that takes any fields, and is stored in the first of the versions.
pub fn definition(group: &str, versions: &[&str]) -> Value {
    let version = |name: &&str| {
        json!({
            "name": name,
            "served": true,
            "storage": *name == versions[0],
            "schema": {
                "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
            },
        })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("things.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": "things", "kind": "Thing"},
            "versions": versions.iter().map(version).collect::<Value>(),
        },
    })
}

/// A [`definition`] in `v1`, whose `spec` has these properties and no others.
pub fn definition_of(group: &str, properties: Value) -> Value {
    let spec = json!({"type": "object", "properties": properties});
    let mut definition = definition(group, &["v1"]);
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": spec}});
    definition
}

/// The Deployment `web`. `container` is added to its one container as it is, nulls included.
pub fn web_with(container: Value) -> Value {
    let mut web = deployment("web", json!({}));
    for (field, value) in container.as_object().unwrap() {
        web["spec"]["template"]["spec"]["containers"][0][field] = value.clone();
    }
    web
}

/// An object with a name, and with these fields beside its metadata.
pub fn manifest_of(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"]["name"] = name.into();
    fields
}

/// An object of a [`definition`].
pub fn thing(api_version: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": "Thing", "metadata": {"name": name}})
}

fn secret(string_data: Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s"},
        "stringData": string_data,
    })
}

fn cluster_role(name: &str) -> Value {
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": name},
    })
}

/// A ConfigMap with a key, `old`, that those of [`maps`] lack.
fn map_with_old_key(name: &str, value: &str) -> String {
    with(config_map(name, value), json!({"data": {"old": "x"}})).to_string()
}

#[track_caller]
fn assert_only_reads(front: &Front) {
    for request in front.take_requests() {
        assert!(request.starts_with("GET"), "{request}");
    }
}

/// How many objects of these kinds, beside the inventories, are named after the bench.
fn count_in_kube_system(kinds: &str, bench: &Bench) -> usize {
    let arguments = ["get", kinds, "-n", "kube-system", "-o", "name"];
    let output = LAB.kubectl().args(arguments).output().unwrap();
    text(&output.stdout).matches(&bench.namespace).count()
}

#[test]
fn nothing_is_written_until_something_differs() {
    let mut bench = Bench::new();
    let front = bench.behind(|_| Reaction::Forward);
    let mut manifests = maps("abcde");
    let others = [deployment("web", json!({})), secret(json!({"v": "1"}))];
    manifests.as_array_mut().unwrap().extend(others);
    assert_eq!(bench.sync(manifests.clone(), json!({})).changes().len(), 7);
    front.take_requests();

    let again = bench.sync(manifests.clone(), json!({})).result();
    assert_eq!(
        again["stdout"],
        format!("{}: 7 unchanged\n", bench.namespace)
    );
    assert_eq!(again["value"]["health"], "Progressing");
    assert_eq!(again["value"]["objects"][0]["health"], "Healthy");
    assert_only_reads(&front);

    for drift in [
        r#"patch cm a -p {"data":{"v":"2"}}"#,
        r#"patch cm b -p {"data":null}"#,
        "delete cm c",
        "label cm d x=y",
        r#"patch secret s -p {"data":{"v":"Mg=="}}"#,
    ] {
        bench.real(drift, "");
    }
    let plan = bench
        .sync_under(manifests.clone(), json!({"dryRun": true}))
        .result();
    let objects = plan["value"]["objects"].list();
    let diff = |name: &str| {
        &objects
            .iter()
            .find(|object| object["name"] == name)
            .unwrap()["diff"]
    };
    assert_eq!(
        *diff("a"),
        json!([{"path": "/data/v", "before": "2", "after": "1"}])
    );
    assert_eq!(*diff("s"), json!([{"path": "/data/v"}]));

    let changes = bench.sync(manifests, json!({})).changes();
    assert_eq!(changes, ["update a", "update b", "create c", "update s"]);
    assert_eq!(bench.config_maps(), "a=1 b=1 c=1 d=1 e=1");
}

#[test]
fn everything_is_checked_before_the_first_write() {
    let mut bench = Bench::new();
    let front = bench.behind(|_| Reaction::Forward);
    let sync_beside_a = |bad: Value| bench.sync(json!([config_map("a", "1"), bad]), json!({}));
    let b_with = |annotation, value| annotated(config_map("b", "1"), annotation, value);
    for (bad, cause) in [
        (thing("absent.example/v1", "t"), "no matches for kind"),
        (config_map("a", "2"), "given twice"),
        (config_map("", "1"), "metadata.name"),
        (b_with("kubefn.dev/wave", "soon"), "whole number"),
        (b_with("helm.sh/hook", "pre-delete"), "skipHooks"),
    ] {
        assert_contains(&sync_beside_a(bad).error("CommandFailed"), cause);
    }
    assert_contains(&sync_beside_a(json!(5)).error("InvalidEvent"), "object 2");

    let misspelt = bench.sync_maps("a", json!({"prun": true}));
    assert_contains(&misspelt.error("InvalidEvent"), "prun");
    let read_only = bench.sync_under(maps("a"), json!({"guard": {"readOnly": true}}));
    read_only.error("Refused");
    assert_only_reads(&front);
}

#[test]
fn marks_variant_namespace_and_config_hash() {
    let bench = Bench::new();
    let other = unique("t");
    let volume = json!({"name": "v", "projected": {"sources": [{"secret": {"name": "s"}}]}});
    let web = deployment("web", json!({"volumes": [volume]}));
    let elsewhere = |object| with(object, json!({"metadata": {"namespace": "x"}}));
    let role = elsewhere(cluster_role(&other));
    let sync_with_key = |key: &str| {
        let manifests = json!([web, elsewhere(secret(json!({key: ""}))), role]);
        let more = json!({
            "namespace": other,
            "createNamespace": true,
            "variant": "canary",
            "revision": "r1",
        });
        bench.sync(manifests, more).changes()
    };

    // Both the namespace and the role are named `other`.
    let create_other = format!("create {other}");
    let created = [
        create_other.as_str(),
        "create s",
        &create_other,
        "create web",
    ];
    assert_eq!(sync_with_key("a"), created);
    assert_eq!(sync_with_key("b"), ["update s", "update web"]);

    let get = |path: String| LAB.api().unwrap().get(&path).unwrap();
    let stored = get(format!("/api/v1/namespaces/{other}/secrets/s"));
    assert_eq!(stored["data"], json!({"b": ""}));
    let web = get(format!("/apis/apps/v1/namespaces/{other}/deployments/web"));
    assert_eq!(
        web["spec"]["selector"]["matchLabels"]["kubefn.dev/variant"],
        "canary"
    );
    let mark = |name| web.annotation(&format!("kubefn.dev/{name}")).unwrap();
    assert_eq!(mark("resource-key"), format!("apps:Deployment:{other}:web"));
    assert_eq!(mark("revision"), "r1");
    assert_eq!(mark("original-api-version"), "apps/v1");
    assert_eq!(mark("managed-by"), "kubefn");
}

#[test]
fn taking_over_from_kubectl_leaves_no_stale_field() {
    let bench = Bench::new();
    bench.real("apply -f -", &map_with_old_key("a", "0"));
    bench.real("create -f -", &map_with_old_key("b", "0"));
    bench.real("apply --server-side -f -", &map_with_old_key("c", "0"));
    bench.real("label cm a added=later", "");

    bench.sync_maps("abc", json!({})).result();

    let data = bench.field("cm a b c", ".items[*].data");
    assert_eq!(data, r#"{"v":"1"} {"v":"1"} {"v":"1"}"#);
    let annotations = bench.field("cm a", ".metadata.annotations");
    assert!(!annotations.contains("last-applied"));
    assert_eq!(bench.field("cm a", ".metadata.labels.added"), "later");
}

#[test]
fn an_immutable_change_is_recreated_only_on_request_and_only_if_valid() {
    let bench = Bench::new();
    let frozen = |key: &str, value: &str| {
        let fields = json!({"immutable": true, "data": {key: ""}});
        json!([with(config_map("a", value), fields)])
    };
    bench.sync(frozen("k", "1"), json!({})).result();

    let unasked = bench.sync(frozen("k", "2"), json!({}));
    assert_contains(&unasked.error("CommandFailed"), "use `recreate`");
    let invalid = bench.sync(frozen("no key", "2"), json!({"recreate": true}));
    invalid.error("CommandFailed");
    assert_eq!(bench.config_maps(), "a=1");

    let recreated = bench.sync(frozen("k", "2"), json!({"recreate": true}));
    assert_eq!(recreated.changes(), ["delete a", "create a"]);
    let emptied = bench.sync(json!([]), json!({"allowEmpty": true}));
    assert_eq!(emptied.changes(), ["delete a"]);
}

#[test]
fn waves_wait_for_health_and_degraded_stops_early() {
    let bench = Bench::new();
    let group = format!("{}.example.com", bench.namespace);
    let ready = |name: &str, status: &str| {
        let condition = json!({"type": "Ready", "status": status, "message": "the cause"});
        let thing = thing(&format!("{group}/v1"), name);
        with(thing, json!({"status": {"conditions": [condition]}}))
    };
    let late = annotated(config_map("late", "1"), "argocd.argoproj.io/sync-wave", "1");
    let manifests = json!([
        late,
        ready("a", "True"),
        ready("b", "False"),
        definition(&group, &["v1"]),
    ]);
    let degraded = bench.sync(manifests, json!({"wait": true}));
    assert_contains(&degraded.error("CommandFailed"), "the cause");
    assert_eq!(bench.config_maps(), "");

    // Four of a kind share a watch. The lab runs no pods, so none becomes healthy.
    let waiting = json!({"wait": true, "application": group});
    let mut many = Vec::from(["a", "b", "c", "d"].map(|name| deployment(name, json!({}))));
    let event = bench.sync_event(json!(many), waiting.clone());
    let message = bench
        .run(with(event, json!({"timeout": 1})))
        .error("Timeout");
    assert_contains(&message, &format!("Deployment {}/a (", bench.namespace));
    assert_eq!(count_in_kube_system("leases", &bench), 0);

    for deployment in &mut many {
        deployment["spec"]["replicas"] = 0.into();
    }
    many.push(late);
    let done = bench.sync(json!(many), waiting).result();
    assert_eq!(done["value"]["health"], "Healthy");
    assert_eq!(bench.config_maps(), "late=1");
}

#[test]
fn a_webhook_that_is_starting_is_waited_for() {
    let message = r#"Internal error occurred: failed calling webhook "w": connection refused"#;
    let mut bench = Bench::new();
    let patches = AtomicUsize::new(0);
    let _front = bench.behind(move |request| {
        if request.method() == "PATCH" && patches.fetch_add(1, Relaxed) < 2 {
            status(500, message)
        } else {
            Reaction::Forward
        }
    });
    assert_eq!(bench.sync_maps("a", json!({})).changes(), ["create a"]);
}

/// Removes the application's lease, if a sync has left one, which saves waiting for it to run out.
fn remove_lease(application: &str) {
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
    let path = format!("{leases}/kubefn-sync-{application}");
    LAB.api().unwrap().send("DELETE", &path, None).unwrap();
}

#[test]
fn a_sync_that_is_cut_off_anywhere_converges() {
    let whole = Bench::new();
    let mut cut = Bench {
        namespace: whole.namespace.clone(),
        ..Bench::new()
    };
    // The last request that is allowed takes effect, but its reply is lost.
    let requests_left = Arc::new(AtomicUsize::new(0));
    let allowance = requests_left.clone();
    let _front = cut.behind(move |_| {
        match allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) {
            Ok(1) => Reaction::LoseReply,
            Ok(_) => Reaction::Forward,
            Err(_) => status(418, "the function is dead"),
        }
    });
    whole.real("create -f -", &config_map("z", "foreign").to_string());
    let frozen = |value: &str| with(config_map("f", value), json!({"immutable": true}));
    let first = json!([config_map("a", "1"), config_map("b", "1"), frozen("1")]);
    let second = json!([config_map("b", "2"), config_map("c", "1"), frozen("2")]);

    for allowed in 1.. {
        whole.sync(first.clone(), json!({})).result();
        requests_left.store(allowed, Relaxed);
        cut.sync(second.clone(), json!({"recreate": true}));
        remove_lease(&whole.namespace);

        whole.sync_maps("d", json!({})).result();
        assert_eq!(
            whole.config_maps(),
            "d=1 z=foreign",
            "cut after request {allowed}"
        );

        let ran_to_its_end = requests_left.load(Relaxed) > 0;
        if ran_to_its_end {
            assert!(allowed > 15);
            return;
        }
    }
}

#[test]
fn a_rollback_leaves_nothing_unrecorded() {
    let mut bench = Bench::new();
    bench.sync_maps("ab", json!({})).result();
    let _front = bench.forbid_deleting_b();
    let rolled_back = bench.sync_under(maps("c"), json!({"onFailure": "rollback"}));
    rolled_back.error("CommandFailed");
    assert_eq!(bench.config_maps(), "a=1 b=1");

    bench.kubeconfig = LAB.kubeconfig();
    bench.sync_maps("d", json!({})).result();
    assert_eq!(bench.config_maps(), "d=1");
}

#[test]
fn an_inventory_opens_and_a_newer_one_is_left_alone() {
    let bench = Bench::new();
    bench.sync_maps("ab", json!({})).result();
    let name = format!("kubefn-sync-{}", bench.namespace);
    let path = format!("/api/v1/namespaces/kube-system/configmaps/{name}");
    let store = |inventory: &str| {
        let inventory = serde_json::from_str(inventory).unwrap();
        let (code, _) = LAB
            .api()
            .unwrap()
            .send("PUT", &path, Some(&inventory))
            .unwrap();
        assert_eq!(code, 200);
    };
    let format_1 = include_str!("../formats/inventory-1.json").replace("shop", &bench.namespace);

    store(&format_1.replace(r#""format": "1""#, r#""format": "2""#));
    let refused = bench.sync_maps("c", json!({}));
    assert_contains(&refused.error("CommandFailed"), "its format is 2");

    // The entry for `a` has no UID, and the one for `b` has another object's.
    store(&format_1);
    assert_eq!(
        bench.sync_maps("c", json!({})).changes(),
        ["create c", "delete a"]
    );
}

#[test]
fn a_large_inventory_is_split_and_goes_with_its_application() {
    let bench = Bench::new();
    let manifests: Value = (0..1010)
        .map(|index| config_map(&format!("m{index}"), "1"))
        .collect();
    bench.sync(manifests.clone(), json!({})).result();
    assert_eq!(count_in_kube_system("cm,lease", &bench), 2);

    // Entries are in the order of their names, so `m0` is in the first part and `m999` in the second.
    let mut fewer = manifests.list().to_vec();
    fewer.remove(999);
    fewer.remove(0);
    assert_eq!(bench.sync(fewer.into(), json!({})).changes().len(), 2);
    assert_eq!(count_in_kube_system("cm,lease", &bench), 2);

    let deleted = bench.sync(Value::Null, json!({"delete": true}));
    assert_eq!(deleted.changes().len(), 1008);
    assert_eq!(count_in_kube_system("cm,lease", &bench), 0);
}

#[test]
fn what_the_server_and_controllers_fill_in_is_no_obstacle() {
    let bench = Bench::new();
    let labels = json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"});
    let aggregated = json!({
        "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": labels}]},
        "rules": [],
    });
    let role = with(cluster_role(&bench.namespace), aggregated);
    let web = annotated(
        deployment("web", json!({})),
        "deployment.kubernetes.io/revision",
        "7",
    );
    bench.sync(json!([role, web]), json!({})).result();
    let has_rules = "--for=jsonpath={.rules[0].verbs[0]}";
    bench.real(
        &format!("wait clusterrole/{} {has_rules}", bench.namespace),
        "",
    );

    let web = with(web, json!({"spec": {"strategy": {"type": "Recreate"}}}));
    let manifests = json!([role, web]);
    for change in bench.sync(manifests.clone(), json!({})).changes() {
        assert_eq!(change, "update web");
    }
    assert_eq!(bench.sync(manifests, json!({})).changes(), [""; 0]);
}

#[test]
fn a_dry_run_warns_of_what_it_cannot_try_and_shows_a_takeover() {
    let bench = Bench::new();
    let group = format!("{}.example.com", bench.namespace);
    let lenient = definition(&group, &["v1"]);
    let mut strict = lenient.clone();
    strict["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = json!({"type": "object"});
    bench.sync(json!([strict]), json!({})).result();
    bench.real("apply -f -", &map_with_old_key("a", "1"));

    let with_new_field = with(thing(&format!("{group}/v1"), "t"), json!({"new": 1}));
    let manifests = json!([lenient, with_new_field, config_map("a", "1")]);
    let plan = bench
        .sync_under(manifests, json!({"dryRun": true}))
        .result();

    assert_contains(plan["stderr"].text(), "/t: unverified");
    assert_contains(&plan["changes"].to_string(), "/data/old");
}
