//! Lists that a template changes in place, as Python's can be. minijinja's own are immutable.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::value::{Enumerator, Object, ObjectRepr};
use minijinja::{Environment, Error, ErrorKind, State, Value};

const CONSTRUCTOR: &str = "mutable_list";

pub fn install(env: &mut Environment) {
    env.add_function(CONSTRUCTOR, || Value::from_object(List::default()));
}

pub fn changes_lists(source: &str) -> bool {
    source.contains(".append(") || source.contains(".extend(")
}

/// Rewrites each `{% set x = [] %}` so that it creates a mutable list.
pub fn make_mutable(source: &str) -> String {
    let rewrite = |part: &str| match part.split_once("%}") {
        Some((tag, rest)) if tag.trim_start_matches(['-', '+', ' ']).starts_with("set ") => {
            let assigned = format!("={CONSTRUCTOR}()");
            let tag = tag.replace("= []", "=[]").replace("=[]", &assigned);
            format!("{tag}%}}{rest}")
        }
        _ => part.to_owned(),
    };
    let parts: Vec<_> = source.split("{%").map(rewrite).collect();
    parts.join("{%")
}

#[derive(Debug, Default)]
struct List(Mutex<Vec<Value>>);

impl List {
    fn items(&self) -> MutexGuard<'_, Vec<Value>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pop(&self, index: i64) -> Result<Value, Error> {
        let mut items = self.items();
        let from_start = index + if index < 0 { items.len() as i64 } else { 0 };
        match usize::try_from(from_start) {
            Ok(at) if at < items.len() => Ok(items.remove(at)),
            _ => Err(Error::new(
                ErrorKind::InvalidOperation,
                "pop index out of range",
            )),
        }
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.items().get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.items().len())
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        method: &str,
        args: &[Value],
    ) -> Result<Value, Error> {
        let more = match (method, args) {
            ("append", [item]) => vec![item.clone()],
            ("extend", [items]) => items.try_iter()?.collect(),
            ("pop", []) => return self.pop(-1),
            ("pop", [index]) => return self.pop(index.clone().try_into()?),
            _ => return Err(ErrorKind::UnknownMethod.into()),
        };
        self.items().extend(more);
        Ok(Value::from(()))
    }
}
