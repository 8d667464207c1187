use logmill_catalog::pipeline::{Controls, Execution, Sla};
use logmill_catalog::runs::{Cause, State};

use super::*;
use crate::{Attempt, Verb};

/// Plays steps such as `start@3.5` on the first run, and gives each event with its hour.
fn play(own: Pipeline, cause: Cause, script: &str) -> String {
    let (directory, world, mut raised) = (directory(&[own], None), World::default(), Vec::new());
    let mut run = moment(&directory, 3.0).create(start()..start() + 3 * HOUR, cause).run;
    let nothing = Attempt { chosen: Vec::new(), inputs: Vec::new(), appends: false, gone: Vec::new() };
    for (action, hour) in script.split(' ').map(|word| word.split_once('@').unwrap()) {
        let moment = moment(&directory, hour.parse().unwrap());
        let mut step = moment.step(run);
        match action {
            "start" => step.start(),
            "succeed" => step.succeed(&nothing, "", &[]),
            "warn" => step.succeed(&nothing, "", &["hm".to_owned()]),
            "fail" => step.fail("no"),
            "rerun" => step.request(Verb::Rerun { force: false }, 1),
            "cancel" => step.request(Verb::Cancel, 1),
            _ => step = moment.plan(vec![step], (None, moment.now), &world, &world).unwrap().steps.remove(0),
        }
        raised.extend(step.events.iter().map(|each| format!("{}@{hour}", each.event.word())));
        run = step.run;
    }
    raised.join(" ")
}

#[test]
fn each_sla_event() {
    // The run is due at 3, so it must start by 4 and end by 7, within 2 hours.
    let sla = Sla { start: Some(hours(1)), end: Some(hours(4)), duration: Some(hours(2)) };
    let cases = [
        ("start@4 succeed@6", "START_MET@4 SUCCEEDED@6 END_MET@6 DURATION_MET@6"),
        ("look@4 look@4.1 look@5 start@5 succeed@7", "START_MISS@4.1 SUCCEEDED@7 END_MET@7 DURATION_MET@7"),
        ("start@6 succeed@7.5", "START_MISS@6 SUCCEEDED@7.5 END_MISS@7.5 DURATION_MET@7.5"),
        ("look@7 look@7.1 look@9", "START_MISS@7 END_MISS@7.1"),
        ("start@3 look@5 look@5.1 succeed@6", "START_MET@3 DURATION_MISS@5.1 SUCCEEDED@6 END_MET@6"),
        ("start@3 succeed@5.5", "START_MET@3 SUCCEEDED@5.5 END_MET@5.5 DURATION_MISS@5.5"),
        ("start@3 fail@4 rerun@5 start@5 succeed@6", "START_MET@3 FAILED@4 END_MISS@4 SUCCEEDED@6 RECOVERED@6"),
        ("cancel@9 rerun@10 start@10 warn@11", "SUCCEEDED@11 WARNED@11"),
    ];
    for (script, events) in cases {
        assert_eq!(
            play(Pipeline { sla, ..pipeline(Some(plain("east"))) }, Cause::Schedule, script),
            events,
            "{script}"
        );
    }
    assert_eq!(play(Pipeline { sla, ..pipeline(None) }, Cause::Backfill, "look@50 start@50 fail@60"), "FAILED@60");
}

#[test]
fn retries_and_timeouts() {
    let (usual, sla) = (Controls::default(), Sla { end: Some(hours(40)), ..Sla::default() });
    let (retrying, timed) = (
        Controls { retries: 1, retry_delay: hours(1), ..usual.clone() },
        Controls { timeout: Some(hours(2)), ..usual.clone() },
    );
    let cases = [
        (&usual, "look@40", ""),
        (&retrying, "start@3 fail@3 start@4 succeed@4", "SUCCEEDED@4 END_MET@4"),
        (&retrying, "start@3 fail@3 start@4 fail@4 rerun@5 start@5 fail@5", "FAILED@4 END_MISS@4"),
        (&timed, "look@4.9 look@5", "TIMED_OUT@5 END_MISS@5"),
        (&timed, "look@5 rerun@9 look@10 look@11", "TIMED_OUT@5 END_MISS@5 TIMED_OUT@11"),
        (&timed, "start@4.5 look@6 look@6.5", "TIMED_OUT@6.5 END_MISS@6.5"),
    ];
    for (controls, script, events) in cases {
        let own = Pipeline { controls: controls.clone(), sla, ..pipeline(Some(plain("east"))) };
        assert_eq!(play(own, Cause::Schedule, script), events, "{script}");
    }
}

#[test]
fn which_runs_are_made() {
    use State::{Ready, Skipped, Waiting};
    let (usual, every) = (Controls::default(), Cadence::Every(hours(3)));
    let (throttled, last_only) =
        (Controls { throttle: 2, ..usual.clone() }, Controls { execution: Execution::LastOnly, ..usual.clone() });
    // At hour 13, with each run's first hour.
    let cases = [
        (&every, &usual, "e3 e4 e5", &[(0, Waiting), (3, Ready), (6, Waiting), (9, Waiting)][..]),
        (&every, &throttled, "e3 e4 e5", &[(0, Waiting), (3, Ready), (6, Waiting)]),
        (&every, &last_only, "e0 e1 e2", &[(0, Skipped), (3, Skipped), (6, Skipped), (9, Waiting)]),
        (&Cadence::Arrival, &throttled, "e2 e7 e13", &[(2, Ready), (7, Ready), (13, Ready)]),
    ];
    for (cadence, controls, present, expected) in cases {
        let mut own = Pipeline { controls: controls.clone(), ..pipeline(Some(plain("east"))) };
        own.schedule.cadence = cadence.clone();
        let (directory, world) = (directory(&[own], None), World::with(present));
        let moment = moment(&directory, 13.0);
        let plan = moment.plan(Vec::new(), (Some(start()), moment.now), &world, &world).unwrap();
        let made: Vec<_> = plan.steps.iter().map(|step| ((step.run.start - start()) / HOUR, step.run.state)).collect();
        assert_eq!(made, expected, "{cadence:?} {controls:?}");
    }
}
