//! A model-based test: random sequences of commands, with missing flags, failures and copies.
//!
//! The model records which secrets each artifact must not reveal. After a command that succeeds, no output may contain
//! one of them. After one that fails, no file may have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Output;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{Desk, read_tree};

const SEQUENCE_COUNT: u64 = 12;
const STEPS_PER_SEQUENCE: usize = 60;
const LOG_COUNT: usize = 12;
/// The chance that a command is given a flag that one of its inputs was made with.
const REPEAT_PROBABILITY: f64 = 0.85;

/// A name that a flag, or `forget`, keeps out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Secret {
    ExcludedUser,
    ExcludedItem,
    FilteredItem,
    CategoryItem,
    /// Every clear user id, under `--pseudonymise`.
    ClearId,
    /// An item with fewer visitors than `--min-visitors`, which only a report must not name.
    RareItem,
    /// A user who is only in the first log.
    ForgottenUser,
}

use Secret::*;

type Secrets = BTreeSet<Secret>;

impl Secret {
    fn text(self) -> &'static str {
        match self {
            ExcludedUser => "id7optout",
            ExcludedItem => "banned-item",
            FilteredItem => "filtered-item",
            CategoryItem => "casino-item",
            ClearId => "id7",
            RareItem => "rare-item",
            ForgottenUser => "id7erased",
        }
    }

    fn flags(self) -> &'static str {
        match self {
            ExcludedUser => "--exclude-users optout.txt",
            ExcludedItem => "--exclude-items banned*",
            FilteredItem => "--where kind!=private",
            CategoryItem => "--categories categories.csv --exclude-category gambling",
            ClearId => "--pseudonymise key",
            RareItem => "--min-visitors 30",
            ForgottenUser => unreachable!("no flag forgets a user"),
        }
    }
}

const READING_SECRETS: [Secret; 4] = [ExcludedUser, ExcludedItem, FilteredItem, ClearId];
const RUN_SECRETS: [Secret; 6] = [ExcludedUser, ExcludedItem, FilteredItem, ClearId, CategoryItem, RareItem];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Dataset,
    Model,
    Run,
}

#[derive(Clone)]
struct Artifact {
    path: String,
    kind: Kind,
    secrets: Secrets,
}

/// A command line, and what the model expects of it if it succeeds.
struct Step {
    /// Identifies the kind of command, for the check of coverage.
    label: String,
    line: String,
    secrets: Secrets,
    /// The artifact that it writes.
    result: Option<(String, Kind)>,
}

fn write_inputs(directory: &Desk, random: &mut ChaCha8Rng) {
    let special_items = [ExcludedItem, FilteredItem, CategoryItem].map(Secret::text);
    for log_index in 0..LOG_COUNT {
        let mut log = String::from("user,item,kind\n");
        let users = (5 * log_index..5 * log_index + 120).map(|user| format!("id7n{user}"));
        let special_users = [ExcludedUser, ForgottenUser].map(|secret| secret.text().to_owned());
        let special_users = &special_users[..if log_index == 0 { 2 } else { 1 }];
        for (user_index, user) in users.chain(special_users.iter().cloned()).enumerate() {
            let topic = (5 * log_index + user_index) % 3;
            for _ in 0..8 {
                log += &format!("{user},topic{topic}-{},public\n", random.random_range(0..10));
            }
            let kind = if special_items[topic] == FilteredItem.text() { "private" } else { "public" };
            log += &format!(
                "{user},{},{kind}\n{user},/people/{},public\n",
                special_items[topic],
                special_users[user_index % special_users.len()]
            );
            if user.ends_with("n60")
                || user.ends_with("n63")
                || (66..=90).step_by(3).any(|id| user == format!("id7n{id}"))
            {
                log += &format!("{user},{},public\n", RareItem.text());
            }
        }
        directory.write(&format!("log{log_index}.csv"), log);
    }
    directory.write("malformed.csv", directory.read("log1.csv") + "too,many,fields,here\n");
    directory.write("optout.txt", ExcludedUser.text());
    directory.write("erased.txt", ForgottenUser.text());
    directory.write("categories.csv", format!("item,category\n{},Gambling\ntopic0-1,News\n", CategoryItem.text()));
    directory.write("names.csv", "0,First\n");
    directory.write("strangers.csv", "user,spend\nnobody,1\n");
    directory.write("key", "0123456789abcdef");
}

struct Simulation {
    directory: Desk,
    random: ChaCha8Rng,
    artifacts: Vec<Artifact>,
    next_name: usize,
}

impl Simulation {
    fn choose_artifact(&mut self, kinds: &[Kind]) -> Option<Artifact> {
        let candidates: Vec<_> = self.artifacts.iter().filter(|artifact| kinds.contains(&artifact.kind)).collect();
        candidates.choose(&mut self.random).map(|&artifact| artifact.clone())
    }

    fn create_path(&mut self) -> String {
        self.next_name += 1;
        format!("artifacts/a{}", self.next_name)
    }

    /// Returns a log, as an input that protects only the secrets that it lacks.
    fn choose_log(&mut self) -> Artifact {
        // Early on it is often the first log, so that there is someone to forget.
        let index = if self.artifacts.len() < 3 { 0 } else { self.random.random_range(0..LOG_COUNT) };
        let secrets = if index == 0 { Secrets::new() } else { [ForgottenUser].into() };
        Artifact { path: format!("log{index}.csv"), kind: Kind::Dataset, secrets }
    }

    fn choose_input(&mut self) -> Artifact {
        let dataset = self.choose_artifact(&[Kind::Dataset]).filter(|_| self.random.random_bool(0.3));
        dataset.unwrap_or_else(|| self.choose_log())
    }

    /// Chooses flags among `available`: mostly those of the `inputs`, and now and then a new one.
    fn choose_flags(&mut self, available: &[Secret], inputs: &[&Artifact]) -> (String, Secrets) {
        let mut secrets = Secrets::new();
        for &secret in available {
            let is_inherited = inputs.iter().any(|input| input.secrets.contains(&secret));
            let new_probability = if self.artifacts.len() < 3 { 0.5 } else { 0.1 };
            if self.random.random_bool(if is_inherited { REPEAT_PROBABILITY } else { new_probability }) {
                secrets.insert(secret);
            }
        }
        (secrets.iter().map(|secret| secret.flags()).collect::<Vec<_>>().join(" "), secrets)
    }

    /// Returns a command that writes an artifact, or `None` if there is no input for the one that was drawn.
    fn choose_writer(&mut self) -> Option<Step> {
        let labels = [
            "run",
            "weekly run",
            "weekly run",
            "run --previous",
            "import",
            "import --like",
            "merge",
            "update",
            "forget",
            "fit",
            "label",
            "failure",
        ];
        let label = *labels.choose(&mut self.random)?;
        let mut path = self.create_path();
        // The data of the `sources` goes into the result. The policy of the `references` applies to it too.
        let (mut sources, mut references) = (Vec::new(), Vec::new());
        let (line, kind, available): (String, Kind, &[Secret]) = match label {
            "run" | "weekly run" | "run --previous" => {
                sources.push(self.choose_input());
                let mut line = format!("run {} --topics 3", sources[0].path);
                if label == "weekly run" {
                    references.push(self.choose_artifact(&[Kind::Run])?);
                    path.clone_from(&references[0].path);
                } else if label == "run --previous" {
                    references.push(self.choose_artifact(&[Kind::Run, Kind::Model])?);
                    line += &format!(" --previous {}", references[0].path);
                }
                (format!("{line} -o {path}"), Kind::Run, &RUN_SECRETS)
            }
            "import" | "import --like" => {
                sources.push(self.choose_log());
                let mut line = format!("import {} -o {path}", sources[0].path);
                if label == "import --like" {
                    references.push(self.choose_artifact(&[Kind::Run, Kind::Model, Kind::Dataset])?);
                    line += &format!(" --like {}", references[0].path);
                }
                (line, Kind::Dataset, &READING_SECRETS)
            }
            "merge" => {
                sources =
                    vec![self.choose_artifact(&[Kind::Dataset, Kind::Run])?, self.choose_artifact(&[Kind::Dataset])?];
                (format!("merge {} {} -o {path}", sources[0].path, sources[1].path), Kind::Dataset, &[])
            }
            "update" => {
                sources = vec![self.choose_artifact(&[Kind::Run, Kind::Model])?, self.choose_input()];
                let categories =
                    if sources[0].secrets.contains(&CategoryItem) { "--categories categories.csv" } else { "" };
                (
                    format!("update {} {} -o {path} {categories}", sources[0].path, sources[1].path),
                    Kind::Model,
                    &READING_SECRETS,
                )
            }
            "forget" => {
                sources.push(self.choose_artifact(&[Kind::Run, Kind::Model, Kind::Dataset])?);
                let key = if sources[0].secrets.contains(&ClearId) { ClearId.flags() } else { "" };
                let kind = if sources[0].kind == Kind::Dataset { Kind::Dataset } else { Kind::Model };
                (format!("forget {} --users erased.txt -o {path} {key}", sources[0].path), kind, &[])
            }
            "fit" => {
                sources.push(self.choose_artifact(&[Kind::Run, Kind::Dataset])?);
                let method = ["plsa --topics 3", "clope --clusters 3", "recommender"].choose(&mut self.random)?;
                (format!("fit {method} {} -o {path}", sources[0].path), Kind::Model, &[])
            }
            "label" => {
                let model = self.choose_artifact(&[Kind::Run, Kind::Model])?;
                let line = format!("label {} --names names.csv --categories categories.csv", model.path);
                return Some(Step {
                    label: label.into(),
                    line,
                    secrets: model.secrets,
                    result: Some((model.path, model.kind)),
                });
            }
            _ => {
                references.push(self.choose_artifact(&[Kind::Run])?);
                let failures = ["malformed.csv", "log2.csv --topics 500", "log3.csv --attributes strangers.csv"];
                (
                    format!("run {} -o {}", failures.choose(&mut self.random)?, references[0].path),
                    Kind::Run,
                    &RUN_SECRETS,
                )
            }
        };
        let inputs: Vec<_> = sources.iter().chain(&references).collect();
        let (flags, mut secrets) = self.choose_flags(available, &inputs);
        let has_user_list = secrets.contains(&ExcludedUser);
        secrets.extend(inputs.iter().flat_map(|input| &input.secrets));
        // The exceptions are the documented ones. A forgotten user comes back with a visit. A row filter does not reach
        // into an older dataset or model. `merge` trusts that `forget` has removed the excluded users from a dataset.
        let all_stored_sources_protect = |secret| {
            sources.iter().all(|source| {
                source.secrets.contains(&secret) || (source.path.ends_with(".csv") && secret != ForgottenUser)
            })
        };
        let previous_protects = references.iter().all(|reference| reference.secrets.contains(&ForgottenUser));
        secrets.retain(|&secret| match secret {
            ForgottenUser => all_stored_sources_protect(secret) && (kind != Kind::Run || previous_protects),
            FilteredItem => all_stored_sources_protect(secret),
            ExcludedUser => {
                has_user_list
                    || sources
                        .iter()
                        .all(|source| source.secrets.contains(&secret) || !source.path.ends_with("-erased"))
            }
            _ => true,
        });
        let mut line = format!("{line} {flags}");
        if label == "forget" || sources.iter().any(|source| source.path.ends_with("-erased")) && label != "weekly run" {
            line = line.replace(&format!("-o {path}"), &format!("-o {path}-erased"));
            path += "-erased";
        }
        if label == "forget" {
            secrets.insert(ForgottenUser);
        }
        Some(Step { label: label.into(), line, secrets, result: Some((path, kind)) })
    }

    /// Returns a command that only prints, or writes below `outputs`.
    fn choose_reader(&mut self) -> Option<Step> {
        let templates = [
            "show MODEL --top 50",
            "export MODEL -o outputs/tables",
            "report MODEL -o outputs/report.html",
            "map MODEL --items",
            "recommend MODEL --all --top 30",
            "recommend MODEL --all --history DATASET",
            "similar MODEL --all --by cosine --top 50",
            "audience MODEL --segment 0 --min-share 0",
            "assign MODEL INPUT",
            "diff OTHER MODEL --users",
            "stats DATA",
            "export DATA -o outputs/tables",
        ];
        let template = *templates.choose(&mut self.random)?;
        let subject_kinds =
            if template.contains("MODEL") { [Kind::Model, Kind::Run] } else { [Kind::Dataset, Kind::Run] };
        let subject = self.choose_artifact(&subject_kinds)?;
        let mut secrets = subject.secrets.clone();
        let mut line = template.replace("MODEL", &subject.path);
        if template.contains("INPUT") {
            let input = self.choose_input();
            let (flags, explicit_secrets) = self.choose_flags(&READING_SECRETS, &[&subject]);
            line = format!("{} {flags}", line.replace("INPUT", &input.path));
            secrets.retain(|&secret| secret != ForgottenUser || input.secrets.contains(&secret));
            secrets.extend(explicit_secrets.contains(&ClearId).then_some(ClearId));
        } else if template.contains("DATASET") || template.contains("OTHER") {
            let other = self.choose_artifact(&[if template.contains("OTHER") { Kind::Run } else { Kind::Dataset }])?;
            line = line.replace("DATASET", &other.path).replace("OTHER", &other.path);
            secrets.retain(|&secret| secret != ForgottenUser || other.secrets.contains(&secret));
        } else if template.contains("DATA") {
            let suffix = if subject.kind == Kind::Run { "/dataset" } else { "" };
            line = line.replace("DATA", &format!("{}{suffix}", subject.path));
        }
        Some(Step { label: template.into(), line, secrets, result: None })
    }

    fn copy_artifact(&mut self) {
        if let Some(source) = self.choose_artifact(&[Kind::Run, Kind::Model, Kind::Dataset]) {
            let path = self.create_path() + if source.path.ends_with("-erased") { "-erased" } else { "" };
            self.directory.copy_visible_files(&source.path, &path);
            self.artifacts.push(Artifact { path, ..source });
        }
    }

    /// Runs `step`, checks it against the model, and returns whether it succeeded. `history` is for a failure's message.
    fn execute(&mut self, step: &Step, history: &str) -> bool {
        let artifacts_path = self.directory.path("artifacts");
        let read_artifacts = || {
            let mut files = read_tree(&artifacts_path);
            // Taking the lock of a copy creates the hidden files that it lacks.
            files.retain(|path, bytes| !bytes.is_empty() && !path.ends_with(".segmill-files"));
            files
        };
        let files_before = read_artifacts();
        std::fs::create_dir_all(self.directory.path("outputs")).unwrap();
        let Output { status, stdout, stderr } = self.directory.command(&step.line).output().unwrap();
        let printed = String::from_utf8([stdout, stderr].concat()).unwrap();
        assert!(matches!(status.code(), Some(0 | 2)), "{history}{printed}");
        if !status.success() || step.result.is_none() {
            assert!(read_artifacts() == files_before, "a file changed:\n{history}{printed}");
        }
        if !status.success() {
            return false;
        }
        let (output_path, kind) = step.result.clone().unwrap_or(("outputs".into(), Kind::Model));
        for &secret in &step.secrets {
            assert!(secret == RareItem || !printed.contains(secret.text()), "{secret:?} was printed:\n{history}");
            let mut files = self.directory.find_files_containing(&output_path, secret.text());
            files.retain(|path| match secret {
                RareItem => path.extension().is_some_and(|extension| extension == "html"),
                // A dataset keeps the items of an excluded category, and no command names them.
                CategoryItem => kind != Kind::Dataset && !path.starts_with("dataset"),
                _ => true,
            });
            assert!(files.is_empty(), "{secret:?} is in {files:?}:\n{history}");
        }
        std::fs::remove_dir_all(self.directory.path("outputs")).unwrap();
        if step.result.is_some() {
            self.artifacts.retain(|artifact| artifact.path != output_path);
            self.artifacts.push(Artifact { path: output_path, kind, secrets: step.secrets.clone() });
        }
        true
    }
}

/// `SEGMILL_SEED` selects other sequences.
#[test]
fn random_commands_reveal_no_secret_and_change_nothing_when_they_fail() {
    let first_seed: u64 = std::env::var("SEGMILL_SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut outcomes = BTreeMap::<String, BTreeSet<bool>>::new();
    for seed in first_seed..first_seed + SEQUENCE_COUNT {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let directory = Desk::new();
        write_inputs(&directory, &mut random);
        std::fs::create_dir(directory.path("artifacts")).unwrap();
        let mut simulation = Simulation { directory, random, artifacts: Vec::new(), next_name: 0 };
        let mut history = format!("seed {seed}\n");
        for _ in 0..STEPS_PER_SEQUENCE {
            let step = match simulation.random.random_range(0..20) {
                0 => {
                    simulation.copy_artifact();
                    continue;
                }
                1..12 => simulation.choose_writer(),
                _ => simulation.choose_reader(),
            };
            if let Some(step) = step {
                history += &format!("segmill {}\n", step.line);
                let has_succeeded = simulation.execute(&step, &history);
                history += if has_succeeded { "" } else { "  (rejected)\n" };
                outcomes.entry(step.label).or_default().insert(has_succeeded);
            }
        }
    }
    // A command that is always rejected would prove nothing.
    assert_eq!(outcomes.remove("failure"), Some([false].into()));
    assert!(outcomes.len() == 22 && outcomes.values().all(|results| results.contains(&true)), "{outcomes:?}");
    assert!(["weekly run", "import --like", "merge", "update"].iter().all(|label| outcomes[*label].contains(&false)));
}
