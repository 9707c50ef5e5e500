// What every kind shares. No operation is defined here, since each would then be claimed for all kinds.
//
// A kind describes its status by `status_fields()`, a map with any of these keys:
//
//   sums      counters that are added up, and 0 if no member reports them
//   tallies   likewise, but left out if no member reports them
//   texts     the last member's value, and "" if no member reports one
//   values    likewise, but left out if no member reports one
//   shown     reflected from a member, and not combined
//   unplaced  a map of what else the status says while the object is in no cluster. `()` leaves a field out

fn fields_under(key) { status_fields()[key] ?? [] }

// The described fields of a member's status.
fn reflect_fields(object) {
    let reflected = #{};
    for key in ["sums", "tallies", "texts", "values", "shown"] {
        for name in fields_under(key) { reflected.put(name, object.status?[name]); }
    }
    reflected
}

// The same, with the generations that `observe_generation` needs.
fn reflect_with_generations(object) {
    if object.status == () { return #{}; }
    let reflected = reflect_fields(object);
    let of_template = `${object.metadata?.annotations?["resourcetemplate.karmada.io/generation"]}`;
    if regex::is_match("^[0-9]{1,18}$", of_template) { reflected.resourceTemplateGeneration = parse_int(of_template); }
    reflected.put("generation", object.metadata?.generation);
    reflected.put("observedGeneration", object.status.observedGeneration);
    reflected
}

// The object, with the described fields of its status worked out from the members'.
fn combine_fields(object, members) {
    let status = object.status ?? #{};
    for name in fields_under("sums") { status[name] = total(reported(members, name)) ?? 0; }
    for name in fields_under("tallies") { status.put(name, total(reported(members, name))); }
    for name in fields_under("texts") { status[name] = reported(members, name).pop() ?? ""; }
    for name in fields_under("values") { status.put(name, reported(members, name).pop()); }
    if members == () {
        let unplaced = status_fields().unplaced ?? #{};
        for name in unplaced.keys() {
            if unplaced[name] == () { status.remove(name); } else { status[name] = unplaced[name]; }
        }
    }
    object.status = status;
    object
}

// A member counts generations of its own, so the template's is observed once each member has received it and has
// observed its own copy.
fn observe_generation(object, members) {
    let generation = object.metadata?.generation ?? 0;
    let is_observed = (members ?? []).all(|member| {
        let status = member.status ?? #{};
        let observed = status.observedGeneration ?? member.condition("Ready")?.observedGeneration ?? 0;
        (status.resourceTemplateGeneration ?? 0) == generation && observed == (status.generation ?? 0)
    });
    object.set_path("metadata.generation", generation);
    object.status.observedGeneration = if is_observed { generation } else { object.status.observedGeneration ?? 0 };
    object
}

// What the members say in one field, in their order, without the blanks.
fn reported(members, name) {
    (members ?? []).map(|member| member.status?[name]).filter(|value| value != () && value != "")
}

// `()` for no numbers.
fn total(numbers) { numbers.reduce(|sum, number| (sum ?? 0) + number) }

fn flatten(lists) { lists.reduce(|all, list| all + list, []) }

// Sets a field, or removes it for `()`.
fn put(name, value) {
    if value == () { this.remove(name); } else { this[name] = value; }
}
