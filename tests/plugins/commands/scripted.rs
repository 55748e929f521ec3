//! A command that does what the header `do` says, as a component. scripted.c is its twin.

use std::hint::black_box;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, process};

static RUNS: AtomicU32 = AtomicU32::new(1);

fn main() {
    let header = |name| env::var(format!("REPRISE_HEADER_{name}")).unwrap();
    match header("DO").as_str() {
        "cat" => drop(io::copy(&mut io::stdin(), &mut io::stdout())),
        "env" => env::vars().for_each(|(name, value)| println!("{name}={value}")),
        "count" => print!("{}", RUNS.fetch_add(1, Ordering::Relaxed)),
        "exit" => {
            println!("lost");
            eprint!("{}", header("SAY"));
            process::exit(header("STATUS").parse().unwrap());
        }
        "flood" => while io::stdout().write_all(&[0; 1 << 16]).is_ok() {},
        "burst" => loop {
            io::stdout().write_all(&[0; 1 << 16]).unwrap();
        },
        "spin" => loop {
            black_box(());
        },
        "hog" => loop {
            black_box(vec![1u8; 1 << 20].leak());
        },
        _ => process::abort(),
    }
}
