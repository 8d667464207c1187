//! Runs the manual's examples, each page in a fresh home.
//!
//! A fenced block marked like `json file=logs/app.log` is written to that file, and one marked `sql` must succeed.

use std::fs;
use std::path::Path;

use crate::home::Home;

#[test]
fn the_examples_in_the_manual_run() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages = vec![root.join("README.md")];
    pages.extend(fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path()));
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    let sql_blocks: usize = pages.iter().map(|page| run_page(page)).sum();
    assert!(sql_blocks > 0, "the manual has no SQL block");
}

/// Returns how many SQL blocks it ran.
fn run_page(page: &Path) -> usize {
    let (home, text) = (Home::new(), fs::read_to_string(page).unwrap());
    let mut lines = text.lines().map(str::trim_end);
    let mut sql_blocks = 0;
    while let Some(info) = lines.find_map(|line| line.trim_start().strip_prefix("```")) {
        let body = lines.by_ref().take_while(|line| line.trim_start() != "```");
        let block = body.collect::<Vec<_>>().join("\n") + "\n";
        if let Some((_, name)) = info.split_once(" file=") {
            home.write(name, block);
        } else if info == "sql" {
            let output = home.run(&["sql", "--", &block]);
            assert!(output.status.success(), "{}:\n{block}{}", page.display(), String::from_utf8_lossy(&output.stderr));
            sql_blocks += 1;
        }
    }
    sql_blocks
}
