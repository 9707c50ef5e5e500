//! The store on both backends, its formats, and what is built on it for commands.

use std::path::Path;
use std::time::Duration;

use futures::future::join_all;
use kubefn_clock::{Clock, Deadline};
use kubefn_schedule::{Cursor, State, Status};
use kubefn_store::{DecodeError, Document, Error, Outage, Store, Written};
use kubefn_work::runs::RunHistory;
use kubefn_work::{Claim, Once, OnceError};

use crate::support::*;
use crate::surroundings::*;

/// Runs the test on an empty directory, and then on an empty prefix in MinIO.
fn on_both_backends(test: impl AsyncFn(Store)) {
    let local = directory(&[]);
    block_on(async {
        test(store_in(local.path())).await;
        test(Deployment::new(json!({})).store()).await;
    });
}

/// MinIO hangs up after it refuses a write, which the next request may meet.
///
/// A `Store` tries again, but a bare backend does not.
async fn on_a_live_socket<T>(request: impl AsyncFn() -> Result<T, Outage>) -> T {
    match request().await {
        Err(outage) if outage.is_transient() => request().await.unwrap(),
        result => result.unwrap(),
    }
}

async fn bytes_at(store: &Store, path: &str) -> Option<Vec<u8>> {
    let stored = on_a_live_socket(async || store.backend().get(path).await).await?;
    Some(stored.bytes)
}

#[test]
fn every_write_is_conditional() {
    on_both_backends(async |store| {
        let put = async |bytes: &[u8], expected| {
            on_a_live_socket(async || store.backend().put("a/b", bytes, expected).await).await
        };
        let Ok(Written::Yes(first)) = store.backend().put("a/b", b"1", None).await else {
            panic!("the first write was refused");
        };
        assert_eq!(put(b"2", None).await, Written::Conflict);
        assert!(matches!(put(b"3", Some(&first)).await, Written::Yes(_)));
        assert_eq!(put(b"4", Some(&first)).await, Written::Conflict);

        assert_eq!(bytes_at(&store, "a/b").await, Some(b"3".into()));
        assert_eq!(bytes_at(&store, "a/c").await, None);
    });
}

#[test]
fn any_text_is_a_key_of_its_own() {
    let long = "k".repeat(1024);
    let keys = [
        "",
        "../../a",
        "a/b",
        "a-b",
        "A-B",
        "https://a/?b#c%2F",
        "é\n\0",
        &long,
    ];
    on_both_backends(async |store| {
        for (index, key) in keys.iter().enumerate() {
            let before = store.swap_value(key, None, &json!(index)).await.unwrap();
            assert_eq!(before, Value::Null);
        }
        for (index, key) in keys.iter().enumerate() {
            assert_eq!(store.value(key).await.unwrap(), json!(index));
        }
    });
}

#[test]
fn no_update_is_lost_in_a_race() {
    on_both_backends(async |store| {
        let increment = |state: &mut State| state.succeeded += 1;
        join_all((0..12).map(|_| store.update("s", increment))).await;
        let held = store.read::<State>("s").await.unwrap();
        assert_eq!(held.data().succeeded, 12);
    });
}

/// Stores these bytes as a schedule's state, and returns why an update of it is refused.
async fn refusal_of(store: &Store, key: &str, bytes: &[u8]) -> DecodeError {
    let path = Store::path::<State>(key);
    store.backend().put(&path, bytes, None).await.unwrap();
    let pause = |state: &mut State| state.paused = true;
    let Err(Error::Unreadable { source, .. }) = store.update(key, pause).await else {
        panic!("{key} was not refused as unreadable");
    };
    assert_eq!(bytes_at(store, &path).await.unwrap(), bytes);
    source
}

#[test]
fn a_damaged_or_newer_document_is_refused_and_kept() {
    on_both_backends(async |store| {
        let damaged = refusal_of(&store, "damaged", br#"{"form"#).await;
        assert_contains(&damaged.to_string(), "damaged");
        let newer = refusal_of(&store, "newer", br#"{"format": 99}"#).await;
        assert_contains(&newer.to_string(), "format is 99");
    });
}

/// Work under this key, which does not wait for another caller.
fn once_without_waiting<'a>(store: &'a Store, clock: &'a Clock, key: &str) -> Once<'a> {
    Once {
        store,
        clock,
        key: key.into(),
        fingerprint: "f".into(),
        limit: Duration::ZERO,
        deadline: Deadline::NONE,
    }
}

#[test]
fn a_claim_that_takes_a_used_key_for_new_overwrites_nothing() {
    on_both_backends(async |store| {
        let clock = Clock::system();
        let once = once_without_waiting(&store, &clock, "k");
        let Ok(Claim::Ours(ticket)) = once.claim_new().await else {
            panic!("the key is new");
        };
        let while_held = once.claim_new().await;
        assert!(matches!(while_held, Err(OnceError::Busy { .. })));
        ticket.record_success(json!(7)).await.unwrap();
        let afterwards = once.claim_new().await;
        assert!(matches!(afterwards, Ok(Claim::Done(result)) if result == 7));

        let backend = store.backend();
        let path = Store::path::<Cursor>("k").replace(Cursor::FOLDER, "once");
        let tag = backend.get(&path).await.unwrap().unwrap().tag;
        let newer = br#"{"format": 99}"#;
        backend.put(&path, newer, Some(&tag)).await.unwrap();
        assert!(matches!(once.claim_new().await, Err(OnceError::Store(_))));
        assert_eq!(bytes_at(&store, &path).await.unwrap(), newer);
    });
}

/// Reads a fixture, and checks that writing it again would lose or change nothing.
async fn read_whole<T: Document>(root: &Path, key: &str) -> T {
    let document: T = store_in(root).read(key).await.unwrap().into_data();
    let bytes = std::fs::read(root.join(Store::path::<T>(key))).unwrap();
    let stored: Value = serde_json::from_slice(&bytes).unwrap();
    assert_eq!(json!(document), stored["data"]);
    document
}

/// The fixtures are what users have stored. Add to them, and never change one.
#[test]
fn each_released_format_opens_whole() {
    let root = repository().join("tests/formats/store-1");
    let store = store_in(&root);
    block_on(async {
        let schedule = read_whole::<State>(&root, "night").await;
        assert_eq!(schedule.history[1].status, Status::Failed);

        read_whole::<Cursor>(&root, "tick").await;

        let watch = read_whole::<kubefn_watch::State>(&root, "mirror").await;
        let queue = &watch.queues["certs/a"];
        assert_eq!(watch.cursor, "120");
        assert_eq!(watch.index.len(), 1);
        assert_eq!(queue.events.len(), 2);
        assert_eq!(queue.retry.as_ref().unwrap().failures, 3);

        let history = read_whole::<RunHistory>(&root, "trigger ship").await;
        assert_eq!(history.records[0].changes.len(), 1);

        assert_eq!(store.value("replicas").await.unwrap(), json!({"web": 3}));

        let clock = Clock::system();
        let once = once_without_waiting(&store, &clock, "key release-7");
        let result = once.recorded_result().await.unwrap().unwrap();
        assert_eq!(result["stdout"], "done\n");
    });
}

#[test]
fn runs_that_wait_in_format_2_go_on_and_leave_format_1() {
    let root = repository().join("tests/formats/store-2");
    block_on(read_whole::<State>(&root, "night"));
    let copy = directory(&[]);
    let mut copying = std::process::Command::new("cp");
    assert!(
        copying
            .arg("-rT")
            .arg(&root)
            .arg(copy.path())
            .status()
            .unwrap()
            .success()
    );
    let run = json!({"rhai": "run::state() + (input.n ?? 0)"});
    let deployment = Deployment::new(json!({
        "schedules": [{"name": "night", "cron": "0 10 * * *", "run": run}],
        "triggers": [{"name": "t", "match": {"source": ["shop"]}, "run": run}],
    }))
    .with("KUBEFN_STORE", copy.path().display());

    tick(&deployment.start("schedule"), "00:00");
    let body = json!({"kubefnResume": "t", "message": "m"}).to_string();
    let wake_up = json!({"Records": [{"eventSource": "aws:sqs", "messageId": "1", "body": body}]});
    deployment
        .start("events")
        .invoke(&wake_up)
        .unwrap()
        .result();
    for (name, value) in [("night", 41), ("t", 42)] {
        let (_, printed) = deployment.cli(&format!("runs {name} --limit 1 --run="));
        assert_contains(
            &printed,
            &format!("update Node a\n  Output:  first\n  Value:   {value}"),
        );
    }
    let key = std::fs::read_dir(copy.path().join("once")).unwrap();
    let mut paths = key.map(|entry| entry.unwrap().path());
    let path = paths.find(|path| path.extension().is_some_and(|ending| ending == "json"));
    let stored: Value = serde_json::from_slice(&std::fs::read(path.unwrap()).unwrap()).unwrap();
    assert_eq!(stored["format"], 1);
}

#[test]
fn a_dry_run_reads_its_own_writes_and_stores_nothing() {
    let deployment = Deployment::new(json!({}));
    let function = deployment.start("run");
    let script = r#"store::update("n", |n| (n ?? 0) + 1); store::get("n")"#;
    for (dry_run, expected) in [(true, 1), (true, 1), (false, 1), (true, 2)] {
        let answer = function.invoke(&json!({"rhai": script, "dryRun": dry_run}));
        assert_eq!(answer.unwrap().result()["value"], expected);
    }
}

#[test]
fn a_script_cannot_store_a_large_value() {
    let deployment = Deployment::new(json!({}));
    let script = r#"let s = ""; s.pad(1_100_000, "x"); store::set("a", s)"#;
    let answer = deployment.start("run").invoke(&json!({"rhai": script}));
    assert_contains(&answer.unwrap().error("CommandFailed"), "1 MiB");
}

#[test]
fn without_a_store_what_needs_one_says_so() {
    for event in [
        json!({"rhai": r#"store::get("a")"#}),
        json!({"shell": "true", "idempotencyKey": "k"}),
    ] {
        let answer = function(&[]).invoke(&event).unwrap();
        assert_contains(&answer.error("StoreUnavailable"), "KUBEFN_STORE");
    }
}

/// Runs a script under the key `k`, in a function of its own.
fn run_with_key(deployment: &Deployment, script: &str) -> kubefn_lab::Answer {
    let event = json!({"shell": script, "idempotencyKey": "k"});
    deployment.start("run").invoke(&event).unwrap()
}

#[test]
fn a_key_runs_once_even_for_two_at_once_and_only_for_its_command() {
    let deployment = Deployment::new(json!({}));
    let script = "echo ran >> $LOG; sleep 0.5; echo $RANDOM$RANDOM";
    let run = || run_with_key(&deployment, script).result();
    let [first, second] = std::thread::scope(|scope| {
        let first = scope.spawn(run);
        let second = scope.spawn(run);
        [first.join().unwrap(), second.join().unwrap()]
    });
    assert_eq!(first["stdout"], second["stdout"]);
    assert_ne!(first["replayed"], second["replayed"]);
    assert_eq!(deployment.log(), ["ran"]);

    let refusal = run_with_key(&deployment, "true").error("InvalidEvent");
    assert_contains(&refusal, "another command");
}

#[test]
fn a_key_runs_again_until_it_has_succeeded() {
    let deployment = Deployment::new(json!({}));
    let fails_at_first = "echo again >> $LOG; [ $(grep -c again $LOG) = 2 ]";
    run_with_key(&deployment, fails_at_first).error("CommandFailed");

    let second = run_with_key(&deployment, fails_at_first).result();
    assert_ne!(second["replayed"], true);
    let third = run_with_key(&deployment, fails_at_first).result();
    assert_eq!(third["replayed"], true);
}
