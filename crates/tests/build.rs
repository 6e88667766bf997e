//! Writes a `#[test]` for each `programs/FOLDER/NAME.c`.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=programs");
    let mut tests = String::new();
    for folder in fs::read_dir("programs")? {
        let folder = folder?.path();
        if !folder.is_dir() {
            continue;
        }
        tests += &format!("mod {} {{\n", stem(&folder));
        for file in fs::read_dir(&folder)? {
            let file = file?.path();
            if file.extension().is_some_and(|extension| extension == "c") {
                tests += &format!("#[test] fn r#{}() {{ volley_tests::check_program({file:?}) }}\n", stem(&file));
            }
        }
        tests += "}\n";
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("programs.rs"), tests)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_")
}
