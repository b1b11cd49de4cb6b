//! Rewrites a JSON Schema, of any draft and as loosely as clients write it, in one normal form.
//!
//! The normal form is a schema of draft 2020-12. Its `$defs` are named "0", "1" and so on, and the
//! first is the root. Within them every subschema is `true`, `false` or `{"$ref": "#/$defs/N"}`.
//! Only keywords that constrain a value are left, each with a value of its proper type. The root's
//! `$comment` says what was wrong with the given schema, if anything was.

use std::collections::HashMap;
use std::error::Error;

use referencing::{Draft, Registry, Resolver, Retrieve, Uri, uri};
use serde_json::{Map, Value, json};

use crate::grammar::describe;
use crate::validate::is_regex;

const BASE: &str = "json-schema:///";
const TYPES: [&str; 7] = [
    "null", "boolean", "integer", "number", "string", "array", "object",
];

pub fn normalize(schema: &str) -> Result<String, String> {
    let mut root: Value = serde_json::from_str(schema).map_err(describe)?;
    let draft = match Draft::default().detect(&root) {
        Draft::Unknown => Draft::default(),
        known => known,
    };
    if let Some(keywords) = root.as_object_mut() {
        keywords.remove("$schema");
    }
    let builder = Registry::new().draft(draft).retriever(NoDocuments);
    let registry = builder.add(BASE, &root).and_then(|added| added.prepare());
    let base = uri::from_str(BASE).map_err(describe)?;
    let resolver = registry.as_ref().ok().map(|found| found.resolver(base));

    let mut normalizer = Normalizer {
        root: &root,
        draft,
        definitions: Vec::new(),
        numbers: HashMap::new(),
        waiting: Vec::new(),
        fault: String::new(),
    };
    let start = normalizer.subschema(&root, resolver.as_ref());
    while let Some((number, keywords, resolver)) = normalizer.waiting.pop() {
        normalizer.definitions[number] = normalizer.rewrite(keywords, resolver.as_ref());
    }
    let named = (0..).map(|number: usize| number.to_string());
    let definitions: Map<_, _> = named.zip(normalizer.definitions).collect();
    Ok(json!({"allOf": [start], "$defs": definitions, "$comment": normalizer.fault}).to_string())
}

/// A request must not make the server fetch anything, so every other document is null.
struct NoDocuments;

impl Retrieve for NoDocuments {
    fn retrieve(&self, _: &Uri<String>) -> Result<Value, Box<dyn Error + Send + Sync>> {
        Ok(Value::Null)
    }
}

type Keywords = Map<String, Value>;

struct Normalizer<'a> {
    root: &'a Value,
    draft: Draft,
    definitions: Vec<Value>,
    numbers: HashMap<*const Keywords, usize>,
    /// Definitions that have a number and no keywords yet. A chain of references can be of any
    /// length, so they are not rewritten by recursion.
    waiting: Vec<(usize, &'a Keywords, Option<Resolver<'a>>)>,
    fault: String,
}

impl<'a> Normalizer<'a> {
    fn rewrite(&mut self, given: &'a Keywords, resolver: Option<&Resolver<'a>>) -> Value {
        // Up to draft 7, a reference hides the keywords beside it.
        let only_refers = self.draft <= Draft::Draft7 && given.contains_key("$ref");
        let mut normal = Keywords::new();
        for (name, value) in given.iter().filter(|_| !only_refers) {
            let rewritten = self.applicator(name, value, resolver);
            if let Some(value) = rewritten.or_else(|| self.assertion(name, value)) {
                normal.insert(name.clone(), value);
            }
        }
        if !only_refers {
            self.add_older_keywords(given, resolver, &mut normal);
        }
        for name in ["$ref", "$dynamicRef", "$recursiveRef"] {
            if let Some(reference) = given.get(name).and_then(Value::as_str) {
                add_to_all_of(self.target(reference, resolver), &mut normal);
            }
        }
        // OpenAPI's way to allow null.
        if given.get("nullable") != Some(&Value::Bool(true)) {
            return normal.into();
        }
        json!({"anyOf": [self.define(normal.into()), self.define(json!({"type": "null"}))]})
    }

    /// Rewrites the value of a keyword that holds schemas. Returns `None` for any other keyword,
    /// and for a malformed value.
    fn applicator(
        &mut self,
        name: &str,
        value: &'a Value,
        resolver: Option<&Resolver<'a>>,
    ) -> Option<Value> {
        match name {
            "additionalProperties"
            | "propertyNames"
            | "unevaluatedProperties"
            | "items"
            | "contains"
            | "unevaluatedItems"
            | "not"
            | "if"
            | "then"
            | "else" => is_schema(value).then(|| self.subschema(value, resolver)),
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => {
                let items = value.as_array().filter(|items| !items.is_empty())?.iter();
                Some(items.map(|item| self.subschema(item, resolver)).collect())
            }
            "properties" | "patternProperties" | "dependentSchemas" => {
                let members = value.as_object()?.iter();
                let members =
                    members.filter(|(key, _)| name != "patternProperties" || is_regex(key));
                let members =
                    members.map(|(key, one)| (key.clone(), self.subschema(one, resolver)));
                Some(members.collect())
            }
            _ => None,
        }
    }

    /// Rewrites the value of a keyword that holds no schema. Returns `None` for an unknown keyword,
    /// and for a malformed value.
    fn assertion(&mut self, name: &str, value: &Value) -> Option<Value> {
        let is_proper = match name {
            "type" => return self.types(value),
            "required" => return names(value),
            "dependentRequired" => {
                let members = value.as_object()?.iter();
                let lists = members.filter_map(|(key, list)| Some((key.clone(), names(list)?)));
                return Some(lists.collect());
            }
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minContains" | "maxContains"
            | "minProperties" | "maxProperties" => {
                let count = value.as_f64().filter(|count| *count >= 0.0)?;
                return Some((count as u64).into());
            }
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            "multipleOf" => value.as_f64() > Some(0.0),
            "pattern" => value.as_str().is_some_and(is_regex),
            "format" => value.is_string(),
            "uniqueItems" => value.is_boolean(),
            "enum" => value.is_array(),
            name => name == "const",
        };
        is_proper.then(|| value.clone())
    }

    /// Normalises `type` to a list of lower-case names. Gemini's clients write them in capitals.
    fn types(&mut self, value: &Value) -> Option<Value> {
        let given = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let given: Vec<_> = given.iter().filter_map(Value::as_str).collect();
        let given: Vec<_> = given.iter().map(|name| name.to_lowercase()).collect();
        if let Some(unknown) = given.iter().find(|name| !TYPES.contains(&name.as_str())) {
            self.fault = format!("there is no type `{unknown}`");
            return None;
        }
        let known = TYPES
            .into_iter()
            .filter(|name| given.iter().any(|one| one == name));
        (!given.is_empty()).then(|| known.collect())
    }

    /// Translates the keywords of drafts before 2020-12. Clients use them without naming a draft.
    fn add_older_keywords(
        &mut self,
        given: &'a Keywords,
        resolver: Option<&Resolver<'a>>,
        normal: &mut Keywords,
    ) {
        for (switch, bound) in [
            ("exclusiveMinimum", "minimum"),
            ("exclusiveMaximum", "maximum"),
        ] {
            if given.get(switch) == Some(&Value::Bool(true))
                && let Some(bound) = normal.remove(bound)
            {
                normal.insert(switch.into(), bound);
            }
        }
        let tuple = given.get("items");
        if let Some(prefix) =
            tuple.and_then(|items| self.applicator("prefixItems", items, resolver))
        {
            normal.insert("prefixItems".into(), prefix);
            if let Some(rest) = given.get("additionalItems") {
                normal.insert("items".into(), self.subschema(rest, resolver));
            }
        }
        let dependencies = given.get("dependencies").and_then(Value::as_object);
        for (key, needed) in dependencies.into_iter().flatten() {
            let dependency = match names(needed) {
                Some(names) => json!({"dependentRequired": {key: names}}),
                None => json!({"dependentSchemas": {key: self.subschema(needed, resolver)}}),
            };
            add_to_all_of(self.define(dependency), normal);
        }
    }

    /// Returns a reference to a schema that is nested in the one that `resolver` belongs to. The
    /// nested schema's `$id` may change the base URI.
    fn subschema(&mut self, schema: &'a Value, resolver: Option<&Resolver<'a>>) -> Value {
        let resource = self.draft.create_resource_ref(schema);
        self.refer_to(
            schema,
            resolver.and_then(|outer| outer.in_subresource(resource).ok()),
        )
    }

    /// Returns a reference to what a `$ref` points to. If the resolver fails, as when an `$id` is
    /// not a URI, the `$ref` is tried as a JSON pointer from the root.
    fn target(&mut self, reference: &str, resolver: Option<&Resolver<'a>>) -> Value {
        let resolved = resolver.and_then(|resolver| resolver.lookup(reference).ok());
        let resolved = resolved.map(|found| (found.contents(), Some(found.resolver().clone())));
        let pointed = || Some((self.root.pointer(reference.strip_prefix('#')?)?, None));
        match resolved.or_else(pointed) {
            Some((schema, resolver)) if is_schema(schema) => self.refer_to(schema, resolver),
            _ => {
                self.fault = format!("the reference `{reference}` leads nowhere");
                true.into()
            }
        }
    }

    /// Gives a schema its number in `$defs` when it is first seen, queues it for rewriting, and
    /// returns a reference to it.
    fn refer_to(&mut self, schema: &'a Value, resolver: Option<Resolver<'a>>) -> Value {
        let Some(keywords) = schema.as_object() else {
            return (schema != &Value::Bool(false)).into();
        };
        let number = *self.numbers.entry(keywords).or_insert_with(|| {
            self.waiting
                .push((self.definitions.len(), keywords, resolver));
            self.definitions.push(Value::Null);
            self.definitions.len() - 1
        });
        reference_to(number)
    }

    fn define(&mut self, normal: Value) -> Value {
        self.definitions.push(normal);
        reference_to(self.definitions.len() - 1)
    }
}

fn reference_to(number: usize) -> Value {
    json!({"$ref": format!("#/$defs/{number}")})
}

fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

fn add_to_all_of(schema: Value, normal: &mut Keywords) {
    if let Value::Array(all) = normal.entry("allOf").or_insert_with(|| json!([])) {
        all.push(schema);
    }
}

/// The strings of a list, each once.
fn names(list: &Value) -> Option<Value> {
    let mut names: Vec<_> = list.as_array()?.iter().filter_map(Value::as_str).collect();
    names.sort_unstable();
    names.dedup();
    Some(names.into())
}
