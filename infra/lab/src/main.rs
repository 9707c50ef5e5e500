//! `kubefn-lab` starts a lab, and stops it again however it ends.

mod demo;

use std::io::{self, Write};
use std::process::{Command, ExitCode};
use std::time::Instant;

use kubefn_lab::{AWS_VARIABLES, LAB_VARIABLE, Lab, Result};
use tokio::signal::unix::{SignalKind, signal};

const USAGE: &str = "\
A throwaway Kubernetes control plane and an emulated AWS account, on loopback.

Usage:
  kubefn-lab up              Keep them running until Ctrl-C, and print the variables that lead to them
  kubefn-lab run COMMAND...  Keep them running for one command, such as kubefn's tests
  kubefn-lab demo            Show kubefn at work. This needs a checkout of its source";

/// What a shell reports for a program that Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

fn main() -> ExitCode {
    let result = run();
    kubefn_lab::stop();
    match result {
        Ok(exit_code) => exit_code,
        Err(error) => {
            eprintln!("kubefn-lab: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<ExitCode> {
    stop_on_signal()?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments.as_slice() {
        ["up"] => stay_up(&announce(start_with_aws)?),
        ["demo"] => {
            demo::run(&announce(kubefn_lab::start)?)?;
            Ok(ExitCode::SUCCESS)
        }
        ["run", program, rest @ ..] => run_program(&announce(start_with_aws)?, program, rest),
        ["--help" | "-h"] => {
            writeln!(io::stdout(), "{USAGE}")?;
            Ok(ExitCode::SUCCESS)
        }
        _ => Err(format!("the arguments are not understood.\n\n{USAGE}").into()),
    }
}

/// Has a signal stop the servers, which would otherwise outlive this process.
fn stop_on_signal() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    // The handlers are installed on this thread, so that they are there before any server is.
    let context = runtime.enter();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    drop(context);
    std::thread::spawn(move || {
        runtime.block_on(async {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = hangup.recv() => {}
            }
        });
        kubefn_lab::stop();
        std::process::exit(INTERRUPTED);
    });
    Ok(())
}

fn start_with_aws() -> Result<Lab> {
    let lab = kubefn_lab::start()?;
    kubefn_lab::start_aws(&lab)?;
    Ok(lab)
}

/// Starts a lab, and says how long that took.
fn announce(start: fn() -> Result<Lab>) -> Result<Lab> {
    let started = Instant::now();
    let lab = start()?;
    let seconds = started.elapsed().as_secs_f64();
    eprintln!(
        "The lab is up on 127.0.0.1:{} after {seconds:.1} s.",
        lab.port
    );
    Ok(lab)
}

fn stay_up(lab: &Lab) -> ! {
    println!(
        "export {LAB_VARIABLE}={} KUBECONFIG={} KUBEFN_TOOLS={}",
        lab.directory.display(),
        lab.kubeconfig_path().display(),
        lab.programs.display()
    );
    let ministack = lab.ministack_url();
    for (name, value) in AWS_VARIABLES {
        let value = if name == "AWS_ENDPOINT_URL" {
            &ministack
        } else {
            value
        };
        println!("export {name}={value}");
    }
    eprintln!(
        "With those, `kubefn deploy --eks lab` deploys to MiniStack, which emulates AWS.\n\
         kubefn's own tests also use MinIO at {}, and moto at {}.",
        lab.minio_url(),
        lab.moto_url()
    );
    eprintln!(
        "The real kubectl is in {}. Ctrl-C stops the lab.",
        lab.programs.display()
    );
    loop {
        std::thread::park();
    }
}

fn run_program(lab: &Lab, program: &str, arguments: &[&str]) -> Result<ExitCode> {
    let status = Command::new(program)
        .args(arguments)
        .env(LAB_VARIABLE, &lab.directory)
        // No test may reach the developer's own cluster.
        .env_remove("KUBECONFIG")
        .status()?;
    if status.success() {
        Ok(ExitCode::SUCCESS)
    } else {
        Ok(ExitCode::FAILURE)
    }
}
