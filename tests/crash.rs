//! Fails each write, sync and rename of a first run, a weekly re-run and `label` in turn, and cuts the power there.
//!
//! The disk is modelled as POSIX promises it: a file's bytes are safe once the file is synced, and a folder's names
//! once the folder is. After each cut the folder must hold the old result or the new one, and the same command must
//! end with the bytes of a run that was never interrupted.

mod support;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use segmill::apply::label;
use segmill::model::{self, Model, plsa};
use segmill::store::Stored;
use segmill::store::failpoints::{Change, HOOK};
use segmill::{Budget, Error, Job, Watch, pipeline};
use support::{Desk, read_tree, results};

type Inode = u64;

#[derive(Default)]
struct Disk {
    synced_bytes: HashMap<Inode, Vec<u8>>,
    /// Each name's inode, and whether it is a folder.
    synced_names: HashMap<Inode, BTreeMap<OsString, (Inode, bool)>>,
    /// Held open, so that no inode's number is used twice.
    pinned: HashMap<Inode, File>,
    changes: Vec<Change>,
}

/// What a cut keeps besides what was synced.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cut {
    Nothing,
    /// The names reached the disk before the bytes.
    Names,
    /// No power cut: the disk was full, or the process was killed.
    Everything,
}

impl Disk {
    fn pin(&mut self, path: &Path) -> io::Result<(Inode, bool)> {
        let file = File::open(path)?;
        let about = file.metadata()?;
        self.pinned.insert(about.ino(), file);
        Ok((about.ino(), about.is_dir()))
    }

    fn sync(&mut self, path: &Path) {
        let (inode, is_folder) = self.pin(path).unwrap();
        if is_folder {
            let entries = fs::read_dir(path).unwrap().map(Result::unwrap);
            let names = entries.filter_map(|entry| Some((entry.file_name(), self.pin(&entry.path()).ok()?))).collect();
            self.synced_names.insert(inode, names);
        } else {
            self.synced_bytes.insert(inode, fs::read(path).unwrap());
        }
    }

    /// Syncs a whole tree, or only its folders.
    fn sync_tree(&mut self, path: &Path, files_too: bool) {
        if path.is_dir() {
            fs::read_dir(path).unwrap().for_each(|entry| self.sync_tree(&entry.unwrap().path(), files_too));
        }
        if path.is_dir() || (files_too && path.exists()) {
            self.sync(path);
        }
    }

    fn restore(&self, folder: Inode, to: &Path) {
        fs::create_dir(to).unwrap();
        for (name, &(inode, is_folder)) in self.synced_names.get(&folder).into_iter().flatten() {
            match is_folder {
                true => self.restore(inode, &to.join(name)),
                false => {
                    fs::write(to.join(name), self.synced_bytes.get(&inode).map_or(&[][..], |bytes| bytes)).unwrap()
                }
            }
        }
    }

    /// Writes what each kind of cut would leave of `root`, beside it.
    fn cut(&mut self, root: &Path) {
        for cut in [Cut::Nothing, Cut::Names, Cut::Everything] {
            if cut != Cut::Nothing {
                self.sync_tree(root, cut == Cut::Everything);
            }
            self.restore(fs::metadata(root).unwrap().ino(), &after_cut(root, cut));
        }
    }
}

fn after_cut(root: &Path, cut: Cut) -> PathBuf {
    root.with_extension(format!("{cut:?}"))
}

#[derive(Default)]
struct Notes(Mutex<Vec<String>>);

impl Watch for Notes {
    fn note(&self, text: &str) {
        self.0.lock().unwrap().push(text.into());
    }
}

/// A command that changes the run directory `out`.
enum Scenario {
    Run { log: PathBuf },
    Label { names: PathBuf },
}

impl Scenario {
    fn execute(&self, root: &Path, notes: &Notes) -> segmill::Result<()> {
        let mut job = Job::new(Budget::new(40 << 20)?, notes);
        job.checkpoint_every = Duration::ZERO;
        let output_directory = root.join("out");
        job.on_threads(2, || match self {
            Self::Run { log } => {
                let fit =
                    model::Settings::Plsa(plsa::Settings { topics: Some(3), passes: Some(2), ..Default::default() });
                let settings = pipeline::Settings { fit, min_visitors: Some(7), ..Default::default() };
                pipeline::run(&[log.into()], &output_directory, &settings, &job).map(drop)
            }
            Self::Label { names } => {
                let settings = label::Settings { names: Some(names.clone()), ..Default::default() };
                pipeline::label(&output_directory, &settings, &Default::default(), &job).map(drop)
            }
        })
    }
}

/// Runs with change number `failing`, and all after it, failing. Returns the changes that were tried.
fn run_until(failing: usize, scenario: &Scenario, root: &Path) -> (segmill::Result<()>, Vec<Change>) {
    let disk = Arc::new(Mutex::new(Disk::default()));
    disk.lock().unwrap().sync_tree(root, true);
    let (shared, watched) = (disk.clone(), root.to_owned());
    *HOOK.write().unwrap() = Some(Box::new(move |change, path| {
        let mut disk = shared.lock().unwrap();
        disk.changes.push(change);
        if disk.changes.len() == failing + 1 {
            disk.cut(&watched);
        }
        if disk.changes.len() > failing {
            return Err(io::ErrorKind::StorageFull.into());
        }
        if let Change::Sync | Change::SyncFolder = change {
            disk.sync(path);
        }
        Ok(())
    }));
    let outcome = scenario.execute(root, &Notes::default());
    *HOOK.write().unwrap() = None;
    let mut disk = disk.lock().unwrap();
    if outcome.is_ok() {
        disk.cut(root);
    }
    (outcome, std::mem::take(&mut disk.changes))
}

/// What segmill's readers find in a run directory: each artifact's content hash, and the names of the segments.
#[derive(Debug, PartialEq)]
struct ReaderView {
    content_hashes: [Option<u64>; 4],
    segment_names: Vec<String>,
}

impl ReaderView {
    fn read(root: &Path) -> Self {
        let job = Job::new(Budget::new(1 << 30).unwrap(), &segmill::Silent);
        let content_hashes = ["dataset", "reduced", "model", "previous"].map(|name| {
            match Stored::open(&root.join("out").join(name)) {
                // It does not exist, or its first version is not committed.
                Err(Error::Invalid(_)) => None,
                result => Some(result.and_then(|stored| stored.verify(&job).map(|()| stored.identity())).unwrap()),
            }
        });
        let mut segment_names = Vec::new();
        if content_hashes[2].is_some() {
            pipeline::verify(&root.join("out"), &job).unwrap();
            segment_names
                .extend(Model::open(&root.join("out")).unwrap().segments().iter().map(|segment| segment.name.clone()));
        }
        Self { content_hashes, segment_names }
    }
}

/// Returns the files below `root` that are not hidden, nor in a hidden directory.
fn read_visible_files(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = read_tree(root);
    files.retain(|path, _| !path.iter().any(|component| component.to_string_lossy().starts_with('.')));
    files
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for (path, bytes) in read_tree(from) {
        fs::create_dir_all(to.join(&path).parent().unwrap()).unwrap();
        fs::write(to.join(path), bytes).unwrap();
    }
}

/// Of every name and byte below `root`.
fn fingerprint(root: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    for entry in walkdir::WalkDir::new(root).sort_by_file_name().into_iter().map(Result::unwrap) {
        (entry.depth() > 0).then(|| (entry.depth(), entry.file_name(), fs::read(entry.path()).ok())).hash(&mut hasher);
    }
    hasher.finish()
}

/// The hook is one for the whole process.
static TURN: Mutex<()> = Mutex::new(());

/// Fails every `stride`th change of `scenario` from the `offset`th, on copies of `initial_root`.
/// Returns the notes of the commands that resumed from there.
fn fail_changes(scenario: &Scenario, initial_root: &Path, stride: usize, offset: usize) -> Vec<String> {
    let old_view = ReaderView::read(initial_root);
    let old_files = read_visible_files(initial_root);
    let expected_root = initial_root.with_extension("expected");
    copy_tree(initial_root, &expected_root);
    scenario.execute(&expected_root, &Notes::default()).unwrap();
    let new_view = ReaderView::read(&expected_root);
    let new_files = results(&expected_root);
    assert_ne!(old_view, new_view);
    fs::remove_dir_all(expected_root).unwrap();

    let resumed_notes = Notes::default();
    let mut seen_states = HashSet::new();
    for failing in (offset % stride..).step_by(stride) {
        // The disk is modelled, so waiting for a real one would prove nothing.
        let directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let root = directory.path().join("root");
        copy_tree(initial_root, &root);
        let (result, changes) = run_until(failing, scenario, &root);
        match &result {
            Err(error @ Error::Io { .. }) => assert!(error.to_string().contains("make room"), "{error}"),
            Err(other) => panic!("change {failing}: {other}"),
            Ok(()) => {
                let durable = results(&after_cut(&root, Cut::Nothing));
                assert!(new_files.iter().all(|(name, bytes)| durable.get(name) == Some(bytes)), "a result is durable");
            }
        }
        let cut_roots = [Cut::Nothing, Cut::Names, Cut::Everything].map(|cut| after_cut(&root, cut));
        for state in cut_roots.into_iter().chain([root]) {
            // Many cuts leave the same, as nothing was synced between them.
            if !seen_states.insert(fingerprint(&state)) {
                continue;
            }
            let context = format!("change {failing} in {state:?}");
            let view = ReaderView::read(&state);
            let files = read_visible_files(&state);
            if view == old_view {
                assert!(files == old_files, "{context}");
            } else {
                assert_eq!(view, new_view, "{context}");
                // After the commit point the files are moved one by one, and each is whole.
                let is_whole = |(name, bytes)| [&old_files, &new_files].iter().any(|all| all.get(name) == Some(bytes));
                assert!(files.iter().all(is_whole), "{context}");
            }
            scenario.execute(&state, &resumed_notes).unwrap();
            let resumed_files = results(&state);
            let mut paths = resumed_files.keys().chain(new_files.keys());
            assert_eq!(paths.find(|path| resumed_files.get(*path) != new_files.get(*path)), None, "{context}");
        }
        if result.is_ok() {
            let kinds =
                [Change::Create, Change::Write, Change::Sync, Change::SyncFolder, Change::Rename, Change::Remove];
            assert!(kinds.iter().all(|kind| changes.contains(kind)));
            println!("failed one in {stride} of {} changes, which left {} states", changes.len(), seen_states.len());
            break;
        }
    }
    let notes = resumed_notes.0.into_inner().unwrap();
    assert_eq!(notes.iter().find(|note| note.contains("damaged")), None, "a checkpoint was lost");
    notes
}

/// Runs [`fail_changes`] on a first run, on a run that replaces a model and its `previous`, and on `label`.
fn fail_changes_of_each_scenario(stride: usize, offset: usize) -> Vec<String> {
    let _guard = TURN.lock();
    let directory = Desk::new();
    // Two chunks, so that every stage has a checkpoint.
    directory.ok("generate -o large.csv --users 4700 --items 60 --topics 3 --visits 6");
    for week in 1..=3 {
        directory.ok(&format!(
            "generate -o week{week}.csv --users 300 --items 60 --topics 3 --visits 6 --seed {}",
            week + 1
        ));
    }
    directory.write("names.csv", "0,First\n");
    let run_on = |log: &str| Scenario::Run { log: directory.path(log) };
    let root = directory.path("root");
    fs::create_dir(&root).unwrap();
    let mut notes = fail_changes(&run_on("large.csv"), &root, stride, offset);
    for log in ["week1.csv", "week2.csv"] {
        run_on(log).execute(&root, &Notes::default()).unwrap();
    }
    notes.extend(fail_changes(&run_on("week3.csv"), &root, stride, offset));
    notes.extend(fail_changes(&Scenario::Label { names: directory.path("names.csv") }, &root, stride, offset));
    notes
}

fn assert_resumed(notes: &[String], expected_prefixes: &[&str]) {
    for prefix in expected_prefixes {
        assert!(notes.iter().any(|note| note.starts_with(prefix)), "no command said: {prefix}");
    }
}

/// `SEGMILL_CRASH_OFFSET` selects which changes fail, so that successive commits cover all of them.
#[test]
fn a_failure_at_sampled_changes_leaves_the_old_or_the_new_result_and_resumes_to_the_same_bytes() {
    let offset = std::env::var("SEGMILL_CRASH_OFFSET").map_or(0, |offset| offset.parse().unwrap());
    assert_resumed(&fail_changes_of_each_scenario(7, offset), &["Resuming the fit", "Resuming the commit"]);
}

#[test]
fn an_update_that_dies_while_it_removes_its_work_goes_on() {
    let (_turn, desk) = (TURN.lock(), Desk::new());
    desk.ok("run visits.csv -o old --topics 3");
    desk.ok("generate -o new.csv --users 300 --items 60 --topics 3 --visits 6");
    let update = |out: &str| {
        let (model, job) = (model::Model::open(&desk.path("old"))?, Job::new(Budget::new(64 << 20)?, &segmill::Silent));
        pipeline::update(&model, &[desk.path("new.csv").as_path().into()], &desk.path(out), &Default::default(), &job)
    };
    // Files go in any order, and the worst is that those go first which show a folder to be ours.
    *HOOK.write().unwrap() = Some(Box::new(|change, path| {
        if change != Change::Remove {
            return Ok(());
        }
        let entries = walkdir::WalkDir::new(path).into_iter().map(Result::unwrap);
        let is_mark = |name: &str| name.starts_with(".segmill") || name == "manifest.json";
        let marks: Vec<_> = entries.filter(|own| is_mark(&own.file_name().to_string_lossy())).collect();
        assert_eq!(marks.len(), 3);
        marks.iter().try_for_each(|own| fs::remove_file(own.path()))?;
        Err(io::ErrorKind::Interrupted.into())
    }));
    let outcome = update("stopped");
    *HOOK.write().unwrap() = None;
    assert!(outcome.is_err());
    update("stopped").and(update("whole")).unwrap();
    assert_eq!(fingerprint(&desk.path("stopped")), fingerprint(&desk.path("whole")));
}

#[test]
#[ignore = "takes minutes; `make test-crash` runs it"]
fn a_failure_at_every_change_leaves_the_old_or_the_new_result_and_resumes_to_the_same_bytes() {
    let expected_prefixes = [
        "Resuming the import",
        "Resuming the reduction",
        "Resuming the trials",
        "Resuming the fit after pass 1",
        "Resuming the fit after pass 2",
        "Resuming the commit",
    ];
    assert_resumed(&fail_changes_of_each_scenario(1, 0), &expected_prefixes);
}
