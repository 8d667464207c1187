use logmill_catalog::pipeline::OnLate;
use logmill_catalog::runs::{Cause, State};

use super::*;
use crate::{Truth, Verb, Verdict};

fn outcome(verdict: &Verdict) -> String {
    let files = verdict.chosen.iter().flat_map(|choice| &choice.instances).flat_map(|each| each.files());
    match verdict.truth {
        Truth::True => short(files.map(|file| &file.path)),
        other => format!("{other:?}").to_lowercase(),
    }
}

fn windowed(mut need: Need, window: Window) -> Need {
    if let Logic::Leaf(leaf) = &mut need.logic {
        leaf.window = window;
    }
    need
}

#[test]
fn each_kind_of_input_logic() {
    let (east, west) = ("e0 e1 e2", "w0 w1 w2");
    let both = "e0 e1 e2 w0 w1 w2";
    let either = any([plain("east"), plain("west")]);
    let primary = any([leaf("east", None, Some(2)), plain("west")]);
    let patched = any([leaf("east", None, Some(2)), leaf("east,west", Some(2), None)]);
    // The run covers hours 0 to 2, and is due at 3.
    let cases = [
        (plain("east"), east, 3.0, east),
        (plain("east"), "e0 e2 e3", 99.0, "false"),
        (either.clone(), west, 3.0, west),
        (either.clone(), both, 3.0, east),
        (either, "e0 e1 w2", 3.0, "false"),
        (primary.clone(), west, 4.9, "waiting"),
        (primary.clone(), both, 3.0, east),
        (primary.clone(), west, 5.0, west),
        (primary, "", 5.0, "false"),
        (leaf("east", Some(2), None), "e0 e2", 3.0, "e0 e2"),
        (leaf("east", Some(2), None), "e1", 3.0, "false"),
        (leaf("east", Some(2), Some(1)), "e0 e2", 3.5, "waiting"),
        (leaf("east", Some(2), Some(1)), "e0 e2", 4.0, "e0 e2"),
        (leaf("east", Some(2), Some(1)), east, 3.0, east),
        (all([plain("east"), plain("west")]), east, 3.0, "false"),
        (all([plain("east"), plain("west")]), both, 3.0, both),
        (all([plain("east"), leaf("west", Some(0), None)]), east, 3.0, east),
        (all([plain("east"), leaf("west", Some(0), None)]), "e0 e1 e2 w1", 3.0, "e0 e1 e2 w1"),
        (all([plain("east"), leaf("west", Some(0), Some(1))]), east, 3.0, "waiting"),
        (plain("east,west"), "e0 w0 w1 e2 w2", 3.0, "e0 e2 w1"),
        (plain("west,east"), "e0 w0 e1 e2 w2", 3.0, "e1 w0 w2"),
        (plain("east,west"), "e0 w0 e2", 3.0, "false"),
        (patched.clone(), "e0 w1 w2", 4.0, "waiting"),
        (patched, "e0 w0 w1", 5.0, "e0 w1"),
        (windowed(plain("east"), Window::Last(hours(2))), "e1 e2", 3.0, "e1 e2"),
        (windowed(plain("east"), Window::Last(hours(4))), east, 3.0, "false"),
        (windowed(plain("east"), Window::Latest(1)), "e0 e1 e5", 9.0, "e1"),
        (windowed(plain("east"), Window::Latest(2)), "e0 e2 e5", 9.0, "e0 e2"),
        (windowed(plain("east"), Window::Latest(2)), "e0 e5", 9.0, "false"),
    ];
    for (need, present, hour, expected) in cases {
        let (directory, world) = (directory(&[pipeline(Some(need.clone()))], None), World::with(present));
        let verdict = moment(&directory, hour).verdict(&first_run(&directory), &world, &world).unwrap();
        assert_eq!(outcome(&verdict), expected, "{need:?} with {present} at {hour}");
        assert!(verdict.truth == Truth::True || !verdict.missing.is_empty());
    }
}

#[test]
fn a_wait_counts_from_the_runs_creation_if_that_is_later() {
    let (directory, world) = (directory(&[pipeline(Some(leaf("east", Some(1), Some(2))))], None), World::with("e0"));
    let run = moment(&directory, 50.0).create(start()..start() + 3 * HOUR, Cause::Schedule).run;
    let verdict = moment(&directory, 51.0).verdict(&run, &world, &world).unwrap();
    assert_eq!((verdict.truth, verdict.look_at), (Truth::Waiting, Some(start() + 52 * HOUR)));
    assert_eq!(verdict.missing, ["/east/2026/03/01/01", "/east/2026/03/01/02"]);
}

#[test]
fn each_kind_of_readiness() {
    use Readiness::{Exists, File, Quiet, Usual};
    let done = || File("done".to_owned());
    // The instance is over at hour 1, and its files were written at the hour given.
    let cases = [
        ("/{HH}", Usual, "/00/a /00/_SUCCESS", 0.5, 0.5, Some(1)),
        ("/{HH}", Usual, "/00/_SUCCESS", 0.5, 0.5, Some(0)),
        ("/{HH}", Usual, "/00/a", 0.1, 0.9, None),
        ("/{HH}", Usual, "/00/a", 0.1, 1.0, Some(1)),
        ("/{HH}", Usual, "/00/a", 2.0, 2.08, None),
        ("/{HH}", Usual, "/00/a", 2.0, 2.09, Some(1)),
        ("/{HH}", done(), "/00/a /00/_SUCCESS", 0.0, 99.0, None),
        ("/{HH}", done(), "/00/a /00/done", 0.0, 0.0, Some(1)),
        ("/{HH}.log", done(), "/00.log /done", 0.0, 0.0, Some(1)),
        ("/{HH}", Exists, "/00/a", 0.0, 0.0, Some(1)),
        ("/{HH}", Quiet(hours(2)), "/00/a /00/_SUCCESS", 1.0, 2.9, None),
        ("/{HH}", Quiet(hours(2)), "/00/a", 1.0, 3.0, Some(1)),
        ("/{host}/{HH}", Usual, "/x/00/a /x/00/_SUCCESS /y/00/a", 1.0, 1.0, None),
        ("/{host}/{HH}", Usual, "/x/00/a /x/00/_SUCCESS /y/00/a /y/00/_SUCCESS /z/01/a", 1.0, 1.0, Some(2)),
        ("/{HH}/{host}.log", Usual, "/00/x.log /00/y.log /00/z.txt /00/_SUCCESS", 1.0, 1.0, Some(2)),
        ("/{HH}/{mm}", Exists, "/00/00/a /00/30/a", 1.0, 1.0, Some(2)),
    ];
    for (template, ready, paths, written, hour, files) in cases {
        let directory = directory(&[pipeline(None)], Some(source(template, ready.clone())));
        let all = paths.split(' ').map(|path| (path.to_owned(), moment(&directory, written).now)).collect();
        let (feed, world) =
            (crate::source::Feed::new(&directory, "east").unwrap(), World { files: all, ..World::default() });
        let instance = feed.instance(Some(start()..start() + HOUR), &world, moment(&directory, hour).now).unwrap();
        assert_eq!(
            instance.is_ready().then(|| instance.files().len()),
            files,
            "{template} {ready:?} with {paths} at {hour}"
        );
    }
}

#[test]
fn a_table_is_present_when_its_pipeline_has_published() {
    let mut writer = Pipeline { writes: [TableName::public("t")].into(), ..pipeline(None) };
    writer.schedule.cadence = Cadence::Every(hours(1));
    // For each hour: published, failed, published and being rerun, or not made.
    let cases = [
        (true, "ppp", false, true),
        (true, "pp-", true, false),
        (true, "pfp", true, false),
        (true, "prp", true, false),
        (false, "", true, true),
        (false, "", false, false),
    ];
    for (has_writer, states, has_rows, is_present) in cases {
        let directory = directory(&[pipeline(Some(plain("t"))), writer.clone()][..1 + usize::from(has_writer)], None);
        let mut world = World { rows: vec![start() + if has_rows { HOUR } else { 3 * HOUR }], ..World::default() };
        for (state, hour) in states.chars().zip(0..).filter(|(state, _)| *state != '-') {
            let from = start() + hour * HOUR;
            let mut run = Run { pipeline: Oid(PIPELINE.0 + 1), start: from, end: from + HOUR, ..first_run(&directory) };
            (run.progress.is_published, run.finished_at) = (state != 'f', (state != 'r').then_some(0));
            world.runs.push(run);
        }
        let verdict = moment(&directory, 3.0).verdict(&first_run(&directory), &world, &world).unwrap();
        assert_eq!(verdict.truth == Truth::True, is_present, "{states} {has_rows}");
    }
}

fn published(directory: &Directory, world: &mut World) -> Run {
    let moment = moment(directory, 3.0);
    let mut step = moment.step(first_run(directory));
    let attempt = moment.attempt(&step.run, world, world).unwrap().unwrap();
    step.start();
    step.succeed(&attempt, "", &[]);
    world.inputs = attempt.inputs;
    step.run
}

#[test]
fn late_files_are_taken_or_ignored() {
    let (either, combined) = (any([plain("east"), plain("west")]), leaf("east,west", Some(2), None));
    let (rerun, ignore) = (Some(OnLate::Rerun), Some(OnLate::Ignore));
    // What was there, what comes at hour 10, what is wanted, what is ignored, and what the next attempt loads.
    let cases = [
        (plain("east"), None, None, "e0 e1 e2", "e1", "e1", "", "e0 e1 e2"),
        (plain("east"), None, None, "e0 e1 e2", "e3", "", "", ""),
        (plain("east"), ignore, None, "e0 e1 e2", "e1", "", "e1", ""),
        (plain("east"), None, Some(6), "e0 e1 e2", "e1", "", "e1", ""),
        (plain("east"), None, Some(7), "e0 e1 e2", "e1", "e1", "", "e0 e1 e2"),
        (either.clone(), None, None, "w0 w1 w2", "e0 e1 e2", "", "e0 e1 e2", ""),
        (either.clone(), None, None, "w0 w1 w2", "e0 e1 e2 w1", "w1", "e0 e1 e2", "w0 w1 w2"),
        (either.clone(), rerun, None, "w0 w1 w2", "e0 e1 e2", "e0 e1 e2", "", "e0 e1 e2"),
        (either, rerun, None, "e0 e1 e2", "w0 w1 w2", "", "", ""),
        (combined.clone(), None, None, "e0 w1", "e1 e2 w2", "e2", "e1", "e0 e2 w1"),
        (combined, rerun, None, "e0 w1", "e1", "e1", "", "e0 e1"),
    ];
    for (need, on_late, within, first, later, wanted, ignored, loaded) in cases {
        let name = format!("{need:?} {on_late:?}: {first}, then {later}");
        let directory =
            directory(&[Pipeline { on_late, late_within: within.map(hours), ..pipeline(Some(need)) }], None);
        let (mut world, moment) = (World::with(first), moment(&directory, 10.0));
        let mut step = moment.step(published(&directory, &mut world));
        world.deliver(later, "late");
        let late = moment.late(&step.run, &world, &world).unwrap();
        assert_eq!(
            [&late.wanted, &late.ignored].map(|all| short(all.iter().map(|each| &each.path))),
            [wanted, ignored],
            "{name}"
        );
        step.late(&late);
        assert_eq!(
            (step.run.state == State::Waiting, step.events.len()),
            (!wanted.is_empty(), usize::from(!ignored.is_empty())),
            "{name}"
        );
        if !wanted.is_empty() {
            let attempt = moment.attempt(&step.run, &world, &world).unwrap().unwrap();
            assert_eq!(
                (short(attempt.inputs.iter().map(|each| &each.path)), attempt.appends),
                (loaded.to_owned(), on_late.is_none()),
                "{name}"
            );
        }
    }
}

#[test]
fn a_rerun_fails_if_it_would_lose_rows() {
    let (some, both) = (leaf("east", Some(1), None), all([leaf("east", Some(1), None), leaf("west", Some(0), None)]));
    // What is deleted, what comes under which name, whether it is forced, and whether it may run.
    let cases = [
        (plain("east"), "/east", ("", ""), false, false),
        (some.clone(), "/east/2026/03/01/01", ("", ""), false, false),
        (some.clone(), "/east/2026/03/01/01", ("", ""), true, true),
        (some.clone(), "/east/2026/03/01/01/log", ("e1", "log.gz"), false, true),
        (some, "/east/2026/03/01/01/log", ("e1", "mended"), false, true),
        (plain("east,west"), "/east/2026/03/01/01", ("w1", "log"), false, true),
        (both, "/east/2026/03/01/01", ("w1", "log"), false, false),
    ];
    for (need, deleted, (later, name), force, may_run) in cases {
        let directory = directory(&[pipeline(Some(need))], None);
        let (mut world, moment) = (World::with("e0 e1 e2"), moment(&directory, 10.0));
        let mut step = moment.step(published(&directory, &mut world));
        world.files.retain(|path, _| !path.starts_with(deleted));
        assert_eq!(moment.late(&step.run, &world, &world).unwrap(), Default::default());
        world.deliver(later, name);
        step.request(Verb::Rerun { force }, 1);
        assert_eq!(
            moment.attempt(&step.run, &world, &world).is_ok(),
            may_run,
            "without {deleted}, with {later} {name}"
        );
    }
}
