//! The build script of both binaries.
//!
//! Each `kubectl` and `jq` of a bash script starts our whole binary anew. As a position-independent one it would
//! first apply some 50,000 relocations, which takes longer than the API server does to answer. Linking the
//! unwinder in saves it one more shared library.

fn main() {
    println!("cargo::rerun-if-changed=../infra/link.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
