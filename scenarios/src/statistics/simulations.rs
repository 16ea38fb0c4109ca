//! Seeded experiments whose truth is known. The ignored test prints the figures in `docs/statistics.md`.

use super::*;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn pass(&mut self, chance: f64) -> f64 {
        f64::from(self.uniform() < chance)
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }
}

/// A trial's score, from its variant's true mean and its task's place from 0 to 1.
type Draw = fn(&mut Random, f64, f64) -> f64;
/// A name, how it scores, the true means of pairs of variants, and the share of trials that are missing.
type World = (&'static str, Draw, &'static [(f64, f64)], f64);

const RATES: &[(f64, f64)] = &[(0.5, 0.55), (0.3, 0.7), (0.1, 0.15), (0.8, 0.95), (0.97, 0.99), (0.6, 0.98)];
const MARKS: &[(f64, f64)] = &[(0.7, 0.72), (0.5, 0.8), (0.85, 0.9)];
const ALIKE: Draw = |random, mean, _| random.pass(mean);
const VARIED: Draw = |random, mean, task| random.pass(task.powf(1.0 / mean - 1.0));
const WORLDS: [World; 7] = [
    ("pass/fail, tasks alike", ALIKE, RATES, 0.0),
    ("pass/fail, tasks varied", VARIED, RATES, 0.0),
    ("pass/fail, repeats identical", |_, mean, task| f64::from(task < mean), RATES, 0.0),
    ("pass/fail, 20% missing", VARIED, RATES, 0.2),
    ("judge, steady", |random, mean, task| mean + 0.1 * (task + random.uniform() - 1.0), MARKS, 0.0),
    ("judge, spread", |random, mean, task| ((task + random.uniform()) % 1.0).powf(1.0 / mean - 1.0), MARKS, 0.0),
    ("unbounded", |random, mean, task| 50.0 * (mean + task - 0.5) + 10.0 * random.normal(), MARKS, 0.0),
];
/// Where Student's interval is known to fall short.
const LIMITS: [World; 2] = [
    ("unbounded, exponential", |random, mean, _| -50.0 * mean * (1.0 - random.uniform()).ln(), MARKS, 0.0),
    (
        "judge, steady with rare zeros",
        |random, mean, _| random.pass(mean / 0.9) * (0.85 + 0.1 * random.uniform()),
        &[(0.81, 0.9)],
        0.0,
    ),
];

struct Design {
    world: World,
    tasks: usize,
    repeats: usize,
    runs: usize,
}

impl Design {
    /// For each variant, each task's mean score.
    fn run(&self, random: &mut Random, means: &[f64]) -> Vec<Vec<Option<f64>>> {
        let (_, draw, _, missing) = self.world;
        let tasks: Vec<f64> = (0..self.tasks).map(|_| random.uniform()).collect();
        let mut score = |mean: f64, task: f64| {
            let kept = (0..self.repeats).filter(|_| random.uniform() >= missing).count();
            (kept > 0).then(|| (0..kept).map(|_| draw(random, mean, task)).sum::<f64>() / kept as f64)
        };
        means.iter().map(|mean| tasks.iter().map(|task| score(*mean, *task)).collect()).collect()
    }

    fn share(&self, means: &[f64], holds: impl Fn(&[Vec<Option<f64>>]) -> bool) -> f64 {
        let mut random = Random(1);
        (0..self.runs).filter(|_| holds(&self.run(&mut random, means))).count() as f64 / self.runs as f64
    }

    /// The lowest of the means' intervals, and of the differences'.
    fn coverage(&self) -> (f64, f64) {
        let covers = |estimate: Option<Estimate>, truth: f64| {
            let scale = if self.world.0.starts_with("unbounded") { 50.0 } else { 1.0 };
            estimate.and_then(|of| of.interval).is_none_or(|(low, high)| (low..=high).contains(&(truth * scale)))
        };
        let of_mean =
            |truth| self.share(&[truth], |run| covers(mean(&Vec::from_iter(run[0].iter().flatten().copied())), truth));
        let of_difference = |a, b| self.share(&[a, b], |run| covers(paired(&pairs(run, 0, 1)).map(|of| of.0), b - a));
        let each = self.world.2.iter().map(|&(a, b)| (of_mean(a).min(of_mean(b)), of_difference(a, b)));
        each.fold((1.0, 1.0), |lowest, next| (next.0.min(lowest.0), next.1.min(lowest.1)))
    }

    fn winners(&self, means: &[f64]) -> f64 {
        self.share(means, |run| {
            let tests = contrasts(run.len(), None).into_iter().filter_map(|(a, b)| Differences::of(&pairs(run, a, b)));
            holm(&Vec::from_iter(tests.map(|test| test.p()))).iter().any(|p| *p < ALPHA)
        })
    }

    fn alarms(&self, a: f64, b: f64) -> f64 {
        self.share(&[a, b], |run| regressions(&[pairs(run, 0, 1)], 0.0)[0])
    }
}

fn pairs(run: &[Vec<Option<f64>>], a: usize, b: usize) -> Vec<(f64, f64)> {
    run[a].iter().zip(&run[b]).filter_map(|(a, b)| a.zip(*b)).collect()
}

/// The bounds leave room for the noise of so few runs.
#[test]
fn intervals_cover_and_equal_variants_seldom_win() {
    for world in WORLDS {
        for (tasks, repeats, runs) in [(10, 1, 400), (10, 5, 300), (30, 1, 300), (200, 1, 100)] {
            let (design, noise) = (Design { world, tasks, repeats, runs }, 0.65 / (runs as f64).sqrt());
            let ((means, differences), winners) = (design.coverage(), design.winners(&[0.5; 2]));
            assert!(means.min(differences) >= 0.93 - noise, "{} {tasks}×{repeats}: {means} {differences}", world.0);
            assert!(winners.max(design.winners(&[0.5; 5])) <= ALPHA + noise, "{} {tasks}×{repeats}", world.0);
        }
    }
}

#[test]
fn an_interval_excludes_zero_exactly_when_p_is_small() {
    for (world, repeats) in WORLDS.into_iter().flat_map(|world| [(world, 1), (world, 3)]) {
        let agrees = |run: &[Vec<Option<f64>>]| {
            let (estimate, p) = paired(&pairs(run, 0, 1)).unwrap();
            estimate.interval.is_some_and(|(low, high)| low > 0.0 || high < 0.0) == (p < ALPHA)
        };
        assert_eq!(Design { world, tasks: 20, repeats, runs: 300 }.share(&[0.6, 0.85], agrees), 1.0, "{}", world.0);
    }
}

#[test]
fn the_detectable_difference_is_detected_four_times_in_five() {
    for (tasks, repeats) in [(10, 1), (10, 5), (30, 1), (30, 3), (200, 1)] {
        let half = detectable_difference(tasks as u64, repeats as u64, 1).unwrap() / 2.0;
        let power = Design { world: WORLDS[0], tasks, repeats, runs: 1000 }.winners(&[0.5 - half, 0.5 + half]);
        assert!((0.77..0.92).contains(&power), "{tasks}×{repeats}: {power}");
    }
}

#[test]
#[ignore = "slow: prints a table"]
fn print_the_figures() {
    let runs = std::env::var("SIMULATIONS").map_or(100, |runs| runs.parse().unwrap());
    println!("| Scores | Tasks | Mean covered | Difference covered | Winner of 2 | Winner of 5 | False regression |");
    for (world, tasks) in WORLDS.into_iter().chain(LIMITS).flat_map(|world| [10, 30, 200].map(|tasks| (world, tasks))) {
        let designs = [1, 5].map(|repeats| Design { world, tasks, repeats, runs });
        let [once, repeated] = designs.each_ref().map(Design::coverage);
        let highest = |rate: fn(&Design, f64) -> f64| {
            designs.iter().flat_map(|design| [0.5, 0.85].map(|mean| rate(design, mean))).fold(0.0, f64::max)
        };
        let figures = [
            once.0.min(repeated.0),
            once.1.min(repeated.1),
            highest(|design, mean| design.winners(&[mean; 2])),
            highest(|design, mean| design.winners(&[mean; 5])),
            highest(|design, mean| design.alarms(mean, mean)),
        ];
        println!("| {} | {tasks} | {} |", world.0, figures.map(|share| format!("{:.1}", share * 100.0)).join(" | "));
    }
}
