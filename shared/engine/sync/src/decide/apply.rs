//! Which desired objects are applied, whether they may be, and what is recorded beforehand.

use kubefn_api::sync::SyncSpec;

use crate::inventory::Entry;
use crate::key::Key;
use crate::plan::Desired;
use crate::survey::Live;

/// Why an object that exists may not be applied.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    /// The sync has `mustCreate`.
    #[error("{0} already exists")]
    Exists(Key),
    #[error("{key} belongs to the application {owner:?}. To take it, use `adopt`")]
    OtherOwner { key: Key, owner: String },
}

/// Whether the last sync applied the same manifest to this very object.
pub fn was_applied(desired: &Desired, live: &Live, recorded: Option<&Entry>) -> bool {
    let Some(entry) = recorded else {
        return false;
    };
    let is_same_object = entry.uid.as_ref() == Some(&live.uid) && !live.is_terminating;
    let is_same_manifest = live.hash.as_ref() == Some(&desired.hash);
    is_same_object && is_same_manifest && entry.fields.is_some()
}

/// Whether the object still has the values that the last sync gave it, and so is not applied.
pub fn is_current(desired: &Desired, live: Option<&Live>, recorded: Option<&Entry>) -> bool {
    live.is_some_and(|live| live.has_desired_values && was_applied(desired, live, recorded))
}

/// Whether it is a Job that a successful sync has run, and that its time to live has since removed.
pub fn has_expired(desired: &Desired, live: Option<&Live>, recorded: Option<&Entry>) -> bool {
    let has_run = desired.expiring_job.is_some()
        && recorded.is_some_and(|entry| entry.ran == desired.expiring_job);
    has_run && live.is_none_or(|live| live.is_terminating)
}

/// Checks that the application may write an object that exists. One that no application owns is
/// adopted without being asked for.
pub fn check_owner(spec: &SyncSpec, key: &Key, live: &Live) -> Result<(), Box<Obstacle>> {
    if live.belongs_to(&spec.application) {
        return Ok(());
    }
    if spec.must_create {
        return Err(Box::new(Obstacle::Exists(key.clone())));
    }
    if let Some(owner) = &live.owner
        && !spec.adopt
        && !spec.former_names.contains(owner)
    {
        return Err(Box::new(Obstacle::OtherOwner {
            key: key.clone(),
            owner: owner.clone(),
        }));
    }
    Ok(())
}

/// The entry that is stored before an object is applied. It must be true whether or not the apply
/// then happens.
pub fn entry_before_apply(
    spec: &SyncSpec,
    desired: &Desired,
    live: Option<&Live>,
    recorded: Option<&Entry>,
) -> Entry {
    let mut entry = Entry {
        key: desired.key.clone(),
        api_version: desired.resource.api_version.clone(),
        uid: None,
        fields: None,
        adopted: false,
        previous_owner: None,
        ran: None,
    };
    // An object that is on its way out will be created anew, like one that is absent.
    let Some(live) = live.filter(|live| !live.is_terminating) else {
        return entry;
    };
    // A prune spares an object whose UID is not its entry's. So an entry has a UID only where
    // nothing in this run can give its object another.
    if !desired.may_recreate {
        entry.uid = Some(live.uid.clone());
    }
    if !live.belongs_to(&spec.application) {
        entry.adopted = true;
        if !spec.adopts_for_good {
            entry.previous_owner = live.owner.clone();
        }
        return entry;
    }
    match recorded {
        Some(recorded) => {
            entry.fields = recorded.fields.clone();
            entry.adopted = recorded.adopted;
            entry.previous_owner = recorded.previous_owner.clone();
        }
        // It has our marks, but nothing shows that this application created it.
        None => entry.adopted = true,
    }
    entry
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::decide::fixtures::*;

    #[test]
    fn only_an_object_as_the_last_sync_left_it_is_current() {
        let desired = desired(CONFIG_MAP);
        let entry = entry(CONFIG_MAP);
        assert!(is_current(&desired, Some(&live()), Some(&entry)));
        assert!(!is_current(&desired, None, Some(&entry)), "it is absent");
        assert!(
            !is_current(&desired, Some(&live()), None),
            "it is not recorded"
        );

        type Change = fn(&mut Live);
        let cases: [(&str, Change); 5] = [
            ("it was made anew", |live| live.uid = "other".into()),
            ("it is being deleted", |live| live.is_terminating = true),
            ("its manifest has changed", |live| {
                live.hash = Some("old".into());
            }),
            ("it has lost its hash", |live| live.hash = None),
            ("a value has drifted", |live| {
                live.has_desired_values = false;
            }),
        ];
        for (case, change) in cases {
            let live = changed(live(), change);
            assert!(!is_current(&desired, Some(&live), Some(&entry)), "{case}");
        }
    }

    #[test]
    fn an_object_of_which_we_own_no_fields_is_not_current() {
        let live = changed(live(), |live| live.fields = None);
        let entry = changed(entry(CONFIG_MAP), |entry| entry.fields = None);
        assert!(!is_current(&desired(CONFIG_MAP), Some(&live), Some(&entry)));
    }

    #[test]
    fn an_object_is_taken_only_as_the_sync_allows() {
        let check = |owner: Option<&str>, fields: Value| {
            let live = changed(live(), |live| live.owner = owner.map(String::from));
            check_owner(&spec(fields), &key(CONFIG_MAP), &live).map_err(|obstacle| *obstacle)
        };
        let must_create = || json!({"mustCreate": true});
        let exists = || Err(Obstacle::Exists(key(CONFIG_MAP)));
        let is_blogs = Err(Obstacle::OtherOwner {
            key: key(CONFIG_MAP),
            owner: "blog".into(),
        });
        let cases = [
            ("our own is ours", Some("shop"), json!({}), Ok(())),
            (
                "our own passes `mustCreate`",
                Some("shop"),
                must_create(),
                Ok(()),
            ),
            ("nobody's is adopted", None, json!({}), Ok(())),
            ("nobody's fails `mustCreate`", None, must_create(), exists()),
            ("another's is refused", Some("blog"), json!({}), is_blogs),
            (
                "another's fails `mustCreate`",
                Some("blog"),
                must_create(),
                exists(),
            ),
            (
                "`adopt` takes another's",
                Some("blog"),
                json!({"adopt": true}),
                Ok(()),
            ),
        ];
        for (case, owner, fields, expected) in cases {
            assert_eq!(check(owner, fields), expected, "{case}");
        }
    }

    /// The stored entry, without its key and API version.
    fn widened(desired: &Desired, live: Option<Live>, recorded: Option<&Entry>) -> Value {
        let entry = entry_before_apply(&spec(json!({})), desired, live.as_ref(), recorded);
        let mut stored = json!(entry);
        let fields = stored.as_object_mut().unwrap();
        assert_eq!(fields.remove("key").unwrap(), CONFIG_MAP);
        assert_eq!(fields.remove("apiVersion").unwrap(), "v1");
        stored
    }

    #[test]
    fn the_inventory_is_widened_with_what_stays_true() {
        let recorded = changed(entry(CONFIG_MAP), |entry| {
            entry.adopted = true;
            entry.previous_owner = Some("old".into());
        });
        let owned_by = |owner: Option<&str>| {
            Some(changed(live(), |live| live.owner = owner.map(String::from)))
        };
        let terminating = Some(changed(live(), |live| live.is_terminating = true));
        let cases = [
            ("a new object has no UID yet", None, None, json!({})),
            (
                "a deleted one starts afresh",
                None,
                Some(&recorded),
                json!({}),
            ),
            (
                "a terminating one starts afresh",
                terminating,
                Some(&recorded),
                json!({}),
            ),
            (
                "our own keeps its history",
                owned_by(Some("shop")),
                Some(&recorded),
                json!({"uid": "uid", "fields": "fields", "adopted": true, "from": "old"}),
            ),
            (
                "our own that is not recorded counts as adopted",
                owned_by(Some("shop")),
                None,
                json!({"uid": "uid", "adopted": true}),
            ),
            (
                "nobody's is adopted",
                owned_by(None),
                None,
                json!({"uid": "uid", "adopted": true}),
            ),
            (
                "another's remembers whose it was",
                owned_by(Some("blog")),
                Some(&recorded),
                json!({"uid": "uid", "adopted": true, "from": "blog"}),
            ),
        ];
        for (case, live, recorded, expected) in cases {
            assert_eq!(
                widened(&desired(CONFIG_MAP), live, recorded),
                expected,
                "{case}"
            );
        }
    }

    #[test]
    fn an_object_that_may_be_recreated_is_recorded_without_its_uid() {
        let desired = changed(desired(CONFIG_MAP), |desired| desired.may_recreate = true);
        let stored = widened(&desired, Some(live()), Some(&entry(CONFIG_MAP)));
        assert_eq!(stored, json!({"fields": "fields"}));
    }
}
