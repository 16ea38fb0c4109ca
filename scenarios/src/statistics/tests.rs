//! Fixed data, with the values that SciPy 1.17.1 gives for it.

use super::*;

#[track_caller]
fn close(found: (f64, f64), expected: (f64, f64)) {
    assert!((found.0 - expected.0).abs().max((found.1 - expected.1).abs()) < 1e-5, "{found:?}, not {expected:?}");
}

fn interval(scores: &[f64]) -> (f64, f64) {
    mean(scores).unwrap().interval.unwrap()
}

fn flips(gains: usize, losses: usize, ties: usize) -> Vec<(f64, f64)> {
    [vec![(0.0, 1.0); gains], vec![(1.0, 0.0); losses], vec![(1.0, 1.0); ties]].concat()
}

#[test]
fn pass_rates_match_binomtest() {
    for (passes, tasks, low, high) in [
        (1, 2, 0.0125791171, 0.987420883),
        (0, 10, 0.0, 0.308497108),
        (7, 10, 0.34754715, 0.933260489),
        (29, 30, 0.827830544, 0.999156429),
        (120, 200, 0.528535673, 0.668453736),
        (3, 100000, 6.18676392e-06, 8.76702026e-05),
        (9000, 18000, 0.492668363, 0.507331637),
        (60000, 100000, 0.596955772, 0.603038426),
    ] {
        close(interval(&Vec::from_iter((0..tasks).map(|task| f64::from(task < passes)))), (low, high));
    }
}

#[test]
fn unbounded_means_match_ttest_1samp() {
    close(interval(&[12.5, 9.0, 14.25, 30.0, 7.5, 11.0, 18.0, 16.5]), (8.92276214, 20.7647379));
    let cycle = |tasks: u32| Vec::from_iter((0..tasks).map(|task| f64::from(task % 7)));
    close(interval(&cycle(9000)), (2.95811979, 3.0407691));
    close(interval(&cycle(100_000)), (2.98755396, 3.01234604));
}

#[test]
fn graded_differences_match_ttest_rel() {
    let a = [0.62, 0.71, 0.55, 0.8, 0.45, 0.9, 0.66, 0.73, 0.58, 0.69];
    let b = [0.7, 0.74, 0.53, 0.88, 0.56, 0.91, 0.75, 0.7, 0.67, 0.78];
    let (estimate, p) = paired(&Vec::from_iter(a.into_iter().zip(b))).unwrap();
    close(estimate.interval.unwrap(), (0.0165160185, 0.0894839815));
    close((estimate.value, p), (0.053, 0.00943512642));
}

#[test]
fn pass_fail_differences_match_binomtest() {
    for (gains, losses, ties, p) in
        [(6, 0, 4, 0.03125), (9, 2, 19, 0.0654296875), (20, 35, 145, 0.0580641468), (20200, 20000, 59800, 0.320943071)]
    {
        close((paired(&flips(gains, losses, ties)).unwrap().1, 0.0), (p, 0.0));
    }
}

#[test]
fn a_few_tasks_that_all_agree_are_not_proof() {
    assert_eq!(paired(&flips(3, 0, 0)).unwrap().1, 0.25);
    assert_eq!(tasks_needed(&flips(3, 0, 0), 1), Some(6));
    let (estimate, p) = paired(&flips(0, 0, 30)).unwrap();
    assert!(p == 1.0 && estimate.interval.is_some_and(|(low, high)| low < -0.08 && high > 0.08));
}

#[test]
fn rounding_is_no_difference() {
    assert_eq!(paired(&[(0.3, 0.1 + 0.2); 30]).unwrap().1, 1.0);
    assert_eq!(tasks_needed(&[(0.0, 0.1), (0.0, 0.2), (0.3, 0.0)], 1), None);
}

#[test]
fn steady_scores_narrow_the_interval() {
    let width = |scores: [f64; 2]| Some(interval(&scores.repeat(15))).map(|(low, high)| high - low).unwrap();
    assert!(width([0.45, 0.55]) < width([0.0, 1.0]) / 3.0);
    for score in [0.0, 1e-300, 0.5, 1.0 - 1e-15, 1.0] {
        let (low, high) = interval(&vec![score; 100_000]);
        assert!(low <= score && score <= high && high - low < 1e-4, "{score}: {low} {high}");
    }
}

#[test]
fn holm_steps_down_and_never_reorders() {
    assert_eq!(holm(&[0.04, 0.01, 0.03]), [0.06, 0.03, 0.06]);
}

#[test]
fn a_gate_fails_a_clear_drop_and_passes_noise() {
    let fails = |gains, losses, ties, margin| regressions(&[flips(gains, losses, ties)], margin)[0];
    assert!(fails(0, 1, 0, 0.0) && fails(0, 2, 1, 0.0) && fails(0, 3, 7, 0.0) && fails(2, 12, 186, 0.0));
    assert!(!fails(0, 1, 9, 0.0) && !fails(3, 5, 22, 0.0) && !fails(0, 3, 7, 0.3) && !fails(9, 0, 0, 0.0));
}

#[test]
fn pass_rates_draw_without_replacement() {
    close(pass_rates(&[(2, 4), (4, 4), (1, 1)], 2).unwrap(), (11.0 / 12.0, 7.0 / 12.0));
}

#[test]
fn the_front_keeps_ties_and_drops_the_dominated() {
    let points = [(2.0, 0.5), (1.0, 0.5), (1.0, 0.5), (1.0, 0.4), (3.0, 0.9)];
    assert_eq!(pareto(&points), [false, true, true, false, true]);
}
