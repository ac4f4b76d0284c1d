//! Compiles the C++ part.

fn main() {
    cxx_build::bridge("src/lib.rs").file("src/total.cc").std("c++17").compile("wds-cxx-example");
    println!("cargo::rerun-if-changed=src");
}
