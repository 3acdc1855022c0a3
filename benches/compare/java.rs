//! Drives the JDK's pools. Each contender of each row gets its own JVM, which runs `Peers.java`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{
    contender::Contender,
    sample::{Load, Runner, Sample},
    usage,
    workloads::{TaskOption, TaskWork, Workload},
};

const SOURCE: &str = include_str!("Peers.java");
const GRAPHS: &str = include_str!("Graphs.java");

/// The throughput collector, with no false sharing on its card table and no page faults in a round.
const JVM_FLAGS: [&str; 4] = [
    "-XX:+UseParallelGC",
    "-XX:+UseCondCardMark",
    "-Xms384m",
    "-XX:+AlwaysPreTouch",
];

pub struct Jdk {
    classes: PathBuf,
    pub version: String,
}

impl Jdk {
    pub fn compile_peers() -> Result<Self> {
        let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("java");
        let source = classes.join("Peers.java");
        let compiled = classes.join("compiled.txt");
        let version = stdout_of(Command::new("java").arg("--version"))?;
        let inputs = format!("{version}{SOURCE}{GRAPHS}");
        if !fs::read_to_string(&compiled).is_ok_and(|previous| previous == inputs) {
            fs::create_dir_all(&classes)?;
            fs::write(&source, SOURCE)?;
            let graphs = classes.join("Graphs.java");
            fs::write(&graphs, GRAPHS)?;
            stdout_of(Command::new("javac").args([source, graphs]))?;
            fs::write(compiled, inputs)?;
        }
        let version = version.lines().next().unwrap_or_default().to_owned();
        Ok(Self { classes, version })
    }

    /// Returns once the JVM has warmed up, so that it does not disturb the next contender.
    pub fn runner(&self, who: Contender, workload: Workload, load: Load) -> Runner {
        let mut child = Command::new("java")
            .args(JVM_FLAGS)
            .arg("-cp")
            .arg(&self.classes)
            .args(["Peers", who.name(), &workload_name(workload)])
            .arg(load.operations.to_string())
            .args([load.workers.to_string(), load.producers.to_string()])
            .arg(load.capacity.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cannot start java");
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut jvm = Jvm { child, replies };
        jvm.reply();
        Box::new(move || jvm.round(load.operations))
    }
}

struct Jvm {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Jvm {
    fn round(&mut self, operations: u64) -> Sample {
        let cpu_before = usage::child_cpu_nanos(self.child.id());
        writeln!(self.child.stdin.as_ref().unwrap()).expect("the JVM has gone");
        let value = self.reply().parse().expect("the JVM's reply is a number");
        let cpu = (usage::child_cpu_nanos(self.child.id()) - cpu_before) / operations as f64;
        usage::wait_until_quiet(|| usage::child_cpu_nanos(self.child.id()));
        Sample { value, cpu }
    }

    /// Skips what the JVM itself prints, such as its warnings.
    fn reply(&mut self) -> String {
        let mut lines = (&mut self.replies).lines().map_while(Result::ok);
        let reply = lines.find_map(|line| Some(line.strip_prefix("reply ")?.to_owned()));
        reply.expect("the JVM has gone")
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn workload_name(workload: Workload) -> String {
    match workload {
        Workload::Tasks(TaskWork::Flood) => "flood".into(),
        Workload::Tasks(TaskWork::Futures) => "futures".into(),
        Workload::Tasks(TaskWork::RoundTrip { percentile }) => format!("round-trip-p{percentile}"),
        Workload::Tasks(TaskWork::Burst { cold: false }) => "burst".into(),
        Workload::Tasks(TaskWork::Burst { cold: true }) => "burst-cold".into(),
        Workload::Tasks(TaskWork::Trickle) => "trickle".into(),
        Workload::TaskSet => "task-set".into(),
        Workload::OptionFlood(TaskOption::Priority) => "priority-flood".into(),
        Workload::UrgentWait => "urgent-wait".into(),
        Workload::CancelledTimers => "cancelled-timers".into(),
        Workload::TimerLateness => "timer-lateness".into(),
        Workload::Graph(shape) => format!("graph-{shape:?}").to_lowercase(),
        Workload::FanOut => "fan-out".into(),
        Workload::JoinTree => "join".into(),
        _ => unreachable!("Peers.java has no such workload"),
    }
}

fn stdout_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output();
    let output = output.with_context(|| format!("cannot run `{program}`"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{program}` failed: {complaint}");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
