use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=src/procedures");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for (name, text) in volley_codegen::generate(Path::new("src/procedures")) {
        fs::write(out.join(name), text)?;
    }
    Ok(())
}
