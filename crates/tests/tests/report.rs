//! `mpirun --report`, on real programs and in a real browser.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};
use volley_tests::{build, compile, finish, on_private_network, prefix, printed, scratch, succeed};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile(prefix(), "fixtures/reported.c", &scratch("reported")));

/// The command that runs three ranks in `folder`, and writes `job.json` and `job.html` there.
fn job(folder: &Path, options: &[&str], program: &Path, mode: &str) -> Command {
    let mut command = Command::new(prefix().join("bin/mpirun"));
    command.args(["--timeout", "120", "-n", "3", "--report", "job.json", "--report", "job.html"]).args(options);
    command.arg(program).arg(mode).current_dir(folder).env_remove("LD_LIBRARY_PATH");
    command
}

fn read(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("job.json")).unwrap()).unwrap()
}

fn calls_of(report: &Value, name: &str) -> Value {
    report["calls"].as_array().unwrap().iter().find(|call| call["name"] == name).expect(name)["count"].clone()
}

#[track_caller]
fn check_known_traffic(report: &Value) {
    let tally = |count: u64, bytes: u64| json!({"count": count, "bytes": bytes});
    let cells = |kind: &str| &report["matrices"][kind]["cells"];
    assert_eq!((&report["format"], &report["version"]), (&json!("volley-report"), &json!(1)));
    assert_eq!(*cells("messages"), json!([[0, 1, 8, 301_039], [2, 0, 6000, 12_000]]));
    assert_eq!(*cells("one_sided"), json!([[0, 1, 5, 40], [1, 0, 3, 20], [2, 0, 6000, 6000]]));
    assert_eq!(
        *cells("collectives"),
        json!([[0, 1, 3, 124], [0, 2, 2, 104], [1, 0, 2, 1004], [1, 2, 1, 4], [2, 0, 2, 1004], [2, 1, 3, 1024]])
    );
    assert_eq!(report["sizes"]["messages"][0], json!({"least": 0, "count": 1, "bytes": 0}));
    assert_eq!(report["sizes"]["messages"][3], json!({"least": 8, "count": 4, "bytes": 38}));
    assert_eq!(report["files"], json!({"reads": tally(3, 21), "writes": tally(3, 150)}));
    let [reversed, world] = &report["communicators"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!((&reversed["name"], &reversed["all_to_all"]), (&json!("reversed"), &tally(1, 6000)));
    let classes = ["one_to_all", "all_to_one", "all_to_all"].map(|class| world[class].clone());
    assert_eq!(classes, [tally(1, 200), tally(1, 40), tally(1, 24)]);
    assert_eq!(["MPI_Send", "MPI_Put", "MPI_Finalize"].map(|name| calls_of(report, name)), [6004, 6001, 3]);
}

#[test]
fn counts_are_exact_on_shared_memory_and_over_tcp() {
    let folder = scratch("report-counts");
    for transports in ["sm,self", "tcp,self"] {
        succeed(&mut on_private_network(&job(&folder, &["--mca", "btl", transports], &PROGRAM, "known")));
        check_known_traffic(&read(&folder));
    }
}

#[test]
fn programs_of_the_other_abis_and_of_fortran_get_reports() {
    let folder = scratch("report-faces");
    let program = folder.join("program");
    for wrapper in ["mpicc.mpich", "mpicc.openmpi"] {
        build(wrapper, &["-pthread", "fixtures/reported.c"], program.clone());
        succeed(&mut job(&folder, &[], &program, "known"));
        check_known_traffic(&read(&folder));
    }
    let source = "use mpi_f08\ninteger :: x(2) = 0\ncall MPI_Init()\n\
        call MPI_Bcast(x, 2, MPI_INTEGER, 1, MPI_COMM_WORLD)\ncall MPI_Finalize()\nend\n";
    fs::write(folder.join("bcast.f90"), source).unwrap();
    succeed(Command::new(prefix().join("bin/mpifort")).args(["bcast.f90", "-o", "program"]).current_dir(&folder));
    succeed(&mut job(&folder, &[], &program, ""));
    let report = read(&folder);
    assert_eq!(report["matrices"]["collectives"]["cells"], json!([[1, 0, 1, 8], [1, 2, 1, 8]]));
    assert_eq!(calls_of(&report, "MPI_Bcast"), 3);
}

#[test]
fn the_late_rank_is_named_for_messages_and_for_collectives() {
    let folder = scratch("report-late");
    for (mode, awaited) in [("late", [1, 2]), ("tardy", [2, 2])] {
        succeed(&mut job(&folder, &[], &PROGRAM, mode));
        let report = read(&folder);
        assert_eq!(report["findings"][0]["headline"], "Rank 2 holds up the job", "{report}");
        assert_eq!([0, 1].map(|rank| report["ranks"][rank]["waits_for"].clone()), awaited, "{report}");
    }
}

#[test]
fn a_job_that_fails_still_gets_its_report() {
    let check = |folder: &Path, status: i32, cause: &str| {
        let report = read(folder);
        assert_eq!((&report["job"]["status"], &report["findings"][0]["kind"]), (&json!(status), &json!("failure")));
        assert!(report["job"]["failure"].as_str().unwrap().contains(cause), "{report}");
        assert_eq!(report["matrices"]["messages"]["cells"][0], json!([0, 1, 8, 301_039]));
        let places = [0, 1, 2].map(|rank| report["ranks"][rank]["unfinished"]["call"].clone());
        assert_eq!(places, [json!("MPI_Sendrecv"), json!("MPI_Sendrecv"), Value::Null]);
    };
    for (mode, status, cause) in [("abort", 42, "MPI_Abort"), ("kill", 137, "SIGKILL")] {
        let folder = scratch("report-failure");
        assert_eq!(finish(&mut job(&folder, &[], &PROGRAM, mode)).status.code(), Some(status));
        check(&folder, status, cause);
    }
    for (signal, status) in [("-TERM", 143), ("-KILL", 137)] {
        let folder = scratch("report-failure");
        let mut mpirun = job(&folder, &[], &PROGRAM, "stuck").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(mpirun.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "stuck");
        succeed(Command::new("sh").args(["-c", r#"kill "$0" "$1""#, signal, &mpirun.id().to_string()]));
        // The output ends when the last of mpirun's processes does.
        assert!(lines.count() == 0 && !mpirun.wait().unwrap().success());
        check(&folder, status, "");
    }
}

#[test]
fn a_job_that_times_out_or_never_uses_mpi_gets_a_report() {
    let folder = scratch("report-timeout");
    assert_eq!(finish(&mut job(&folder, &["--timeout", "1"], Path::new("sleep"), "100")).status.code(), Some(241));
    let findings = &read(&folder)["findings"];
    assert_eq!(findings[0]["headline"], "The job failed with status 241");
    assert!(findings.as_array().unwrap().iter().any(|it| it["headline"] == "Ranks 0-2 have no figures"));
    assert!(browse(&folder).contains("No call was timed."));
}

#[test]
fn an_unwritable_path_is_refused_before_the_job_starts() {
    let folder = scratch("report-path");
    fs::write(folder.join("job.json"), "old").unwrap();
    for path in ["missing/job.html", "."] {
        let output = finish(&mut job(&folder, &["--report", path], Path::new("touch"), "started"));
        assert!(!output.status.success() && printed(&output).contains(&format!("cannot write the report {path}:")));
    }
    assert!(!finish(&mut job(&folder, &[], Path::new("./absent"), "")).status.success());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(folder.join("job.json")).unwrap(), "old");

    let output = finish(&mut job(&folder, &["--report", "/dev/full"], Path::new("true"), ""));
    assert!(!output.status.success() && printed(&output).contains("cannot write the report /dev/full"));
    assert_eq!(read(&folder)["job"]["status"], 0);
}

/// What the browser makes of `job.html`, without the data and the script.
fn browse(folder: &Path) -> String {
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --user-data-dir=browser --dump-dom job.html";
    let mut browser = Command::new("timeout");
    browser.args(["120", "chromium"]).current_dir(folder);
    browser.arg("--host-resolver-rules=MAP * ~NOTFOUND").args(flags.split_whitespace());
    if succeed(Command::new("id").arg("-u")).trim() == "0" {
        // Chromium's sandbox does not work for root.
        browser = on_private_network(browser.arg("--no-sandbox"));
    }
    let page = succeed(&mut browser);
    page.split("<script id=\"data\"").next().unwrap().into()
}

#[test]
fn a_browser_draws_the_page_and_names_stay_text() {
    let folder = scratch("report-page");
    let name = "</script><!--<img src=x onerror=alert(1)>/*DATA*/&amp;";
    succeed(job(&folder, &[], &PROGRAM, "known").arg(name));
    // Presses every button and points at every plot, and shows any error.
    let user = r##"<script>onerror = error => document.body.prepend(`undefined: ${error}`);
        for (const button of document.querySelectorAll("section > div > button")) {
            button.click();
            document.querySelectorAll(".cells").forEach(plot => plot.dispatchEvent(new PointerEvent("pointermove")));
        }
        document.querySelector("#matrix button").click();
        document.querySelector("#matrix .cells").dispatchEvent(new PointerEvent("pointermove", {clientY: 1e6}));
    </script>"##;
    fs::write(folder.join("job.html"), fs::read_to_string(folder.join("job.html")).unwrap() + user).unwrap();
    let page = browse(&folder);
    let as_text = name.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    for part in [
        "<h1>",
        "From rank 2 to rank 0\n11.7 KiB in 6,000 transfers",
        "6,008 messages",
        ">MPI_Put<",
        &format!("known {as_text}</p>"),
        &format!(">{as_text}</span>"),
    ] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
    assert!(!page.contains("NaN") && !page.contains("undefined"), "{page}");
}
