//! The ways in which a compiled script is run.

use rhai::{AST, Dynamic, Engine, Scope};
use serde_json::json;

use super::{diagnosis, engine, values};
use crate::protocol::Task;

pub fn perform(engine: &Engine, ast: &AST, scope: &mut Scope, task: &Task, input: &[u8]) -> Result<Dynamic, String> {
    let (name, input) = (ast.source().unwrap_or_default(), values::parse(input, false)?);
    let result = match task {
        Task::Evaluate => engine.eval_ast_with_scope(scope.push_dynamic("input", input), ast),
        Task::Compile => {
            let functions = ast.iter_functions().map(|function| json!([function.name, function.params.len()]));
            Ok(values::from_json(&functions.collect()))
        }
    };
    let result = result.map_err(|error| diagnosis::explain(name, &error));
    // A callback's caller may have swallowed the error, as `sort` does.
    if result.is_ok() && engine::went_too_deep() { Err(format!("{name}: {}", engine::TOO_DEEP)) } else { result }
}
