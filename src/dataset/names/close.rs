//! Refusing an unknown name, with the known ones that may have been meant.

use super::Names;
use crate::error::{Error, Result};
use crate::text::quoted;

const OFFERED: usize = 3;
/// Comparing two names takes the product of their lengths.
const LONGEST: usize = 100;

/// The names so far that are closest to one that was asked for.
pub(crate) struct Closest {
    wanted: String,
    /// Each with its distance, nearest first.
    found: Vec<(usize, String)>,
}

impl Closest {
    pub fn to(wanted: &str) -> Self {
        Self { wanted: wanted.trim().to_lowercase(), found: Vec::new() }
    }

    pub fn offer(&mut self, name: &str) {
        let (own, wanted) = (name.to_lowercase(), &self.wanted);
        let allowed = 1 + wanted.len() / 5;
        let bar = self.found.get(OFFERED - 1).map_or(allowed + 2, |last| last.0);
        let (shorter, longer) = if own.len() < wanted.len() { (&own, wanted) } else { (wanted, &own) };
        let is_comparable = longer.len() <= LONGEST && longer.len() - shorter.len() < bar;
        let typos = is_comparable.then(|| strsim::osa_distance(&own, wanted)).filter(|&typos| typos <= allowed);
        // Such as a site without its "www.".
        let distance =
            typos.or_else(|| (shorter.len() > 3 && longer.contains(shorter.as_str())).then_some(allowed + 1));
        if let Some(distance) = distance.filter(|&distance| distance < bar && !name.is_empty()) {
            self.found.insert(self.found.partition_point(|own| own.0 <= distance), (distance, name.into()));
            self.found.truncate(OFFERED);
        }
    }

    /// Ends a sentence that begins with the `problem`.
    pub fn error(self, problem: String) -> Error {
        let names: Vec<_> = self.found.iter().map(|(_, name)| quoted(name.as_bytes())).collect();
        Error::Invalid(if names.is_empty() {
            problem
        } else {
            format!("{problem}; did you mean {}?", names.join(" or "))
        })
    }
}

impl Names {
    /// The id of a name. `lack` begins the refusal of an unknown one, as "the model has no user" does.
    pub fn require(&self, name: &str, lack: &str) -> Result<u32> {
        self.find(name)?.map_or_else(|| Err(refusal([self].into_iter(), name, lack)?), Ok)
    }
}

pub(super) fn refusal<'a>(tables: impl Iterator<Item = &'a Names>, name: &str, lack: &str) -> Result<Error> {
    let mut closest = Closest::to(name);
    for (len, mut names) in tables.map(|table| (table.len(), table.cursor())) {
        (0..len).try_for_each(|_| names.next_name().map(|own| closest.offer(own)))?;
    }
    Ok(closest.error(format!("{lack} {}", quoted(name.as_bytes()))))
}
