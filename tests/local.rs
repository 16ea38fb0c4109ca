//! Real models on this machine.

use crate::support::*;

/// With the user's own model cache and certificates.
pub fn with_hub(project: Project) -> Project {
    project.inherit(&["HF_", "SSL_CERT_", "HOME", "XDG_CACHE_HOME"])
}

#[test]
#[ignore = "downloads a 269 MB model"]
fn the_quickstart_runs_on_the_embedded_model() {
    let project = with_hub(Project::new(""));
    let one_task = "tasks=[{input: What is the capital of France?, answer: Paris}]";
    let results = project.troupe(&["run", &example("quickstart.yaml"), "--json", "--set", one_task]).exits(0).json();
    assert_eq!((&results["trials"]["completed"], &results["cost_usd"]), (&2.into(), &0.0.into()));
    assert!(project.trials().iter().any(|trial| trial["scores"]["correct"] == 1), "{:?}", project.trials());
}
