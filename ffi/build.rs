//! Names the shared library for the dynamic linker.

fn main() {
    let major = env!("CARGO_PKG_VERSION_MAJOR");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libwds.so.{major}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
